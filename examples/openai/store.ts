/** Stands in for the shop's database. */
export const store = {
  orders: new Map([["A17", { item: "kettle", pounds: 24 }]]),
  refunds: [] as { orderId: string; pounds: number }[],
};
