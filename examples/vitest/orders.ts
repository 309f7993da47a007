/** The shop's database, which a test must not reach. */
export async function statusOf(orderId: string): Promise<string> {
  const response = await fetch(`https://orders.shop.example/${encodeURIComponent(orderId)}/status`);
  return response.text();
}
