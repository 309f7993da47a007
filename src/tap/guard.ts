import { Socket } from "node:net";
import { setImmediate } from "node:timers";

export interface GuardPolicy {
  /** The hosts that the running code may reach, besides this machine, or nothing if it may reach all. */
  allowHosts(): string[] | undefined;
  onBlocked(message: string): void;
  onAllowed(socket: Socket, host: string): void;
}

const LOOPBACK =
  /^(localhost|(::ffff:)?127(\.\d{1,3}){3}|::ffff:7f[\da-f]{2}:[\da-f]{1,4}|::1?|(0{1,4}:){7}0{0,3}1|0\.0\.0\.0)$/;

const plain = (host: string): string => host.toLowerCase().replace(/^\[|\]$|\.$/g, "");

/** Judges by name alone. `*.example.com` allows the subdomains. */
export function isAllowed(host: string, allowHosts: string[]): boolean {
  const name = plain(host);
  const fits = (allowed: string): boolean =>
    allowed.startsWith("*.") ? name.endsWith(allowed.slice(1)) : name === allowed;
  return LOOPBACK.test(name) || allowHosts.map(plain).some(fits);
}

/** `allowHosts` is absent where all may be reached. */
export const isBlocked = (host: string, allowHosts: string[] | undefined): boolean =>
  allowHosts !== undefined && !isAllowed(host, allowHosts);

export const blockedMessage = (host: string): string =>
  `A connection to ${host} was blocked, because mock and replay are offline. Answer it with lab.stub, or add "${host}" to allowHosts.`;

/** The host in any form of the arguments to `connect`; none for a local pipe. */
function hostOf(args: unknown[]): string | undefined {
  const [first, second] = Array.isArray(args[0]) ? args[0] : args;
  if (typeof first === "object" && first !== null) return first.path ? undefined : first.host;
  return typeof second === "string" ? second : undefined;
}

/** Stops connections to other hosts at the socket, before any name is looked up. Returns its undoing. */
export function installGuard(policy: GuardPolicy): () => void {
  const { connect } = Socket.prototype;
  Socket.prototype.connect = function guarded(this: Socket, ...args: unknown[]): Socket {
    const host = hostOf(args);
    if (host && !isAllowed(host, [])) {
      if (isBlocked(host, policy.allowHosts())) {
        policy.onBlocked(blockedMessage(host));
        // Like a real failure it comes later, and writes wait for it.
        Object.assign(this, { connecting: true });
        setImmediate(() => this.destroy(new Error(blockedMessage(host))));
        return this;
      }
      policy.onAllowed(this, host);
    }
    return Reflect.apply(connect, this, args);
  };
  return () => {
    Socket.prototype.connect = connect;
  };
}
