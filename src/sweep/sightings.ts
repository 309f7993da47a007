export const isSeenFrom = (fault: string, provider: string): boolean => fault === provider;
export const seenText = (fault: string): string => fault;
