// Loaded through NODE_OPTIONS into every Node process and thread that a scenario starts.
import { forwardingFetch, OFFLINE_VARIABLE, readLink, report } from "./child/link.ts";
import { installGuard } from "./guard.ts";

const link = readLink();
const allowHosts = process.env[OFFLINE_VARIABLE];

if (link) globalThis.fetch = forwardingFetch(link, globalThis.fetch);
if (allowHosts) {
  installGuard({
    allowHosts: () => JSON.parse(allowHosts),
    onBlocked: (fault) => link && report(link, { fault }),
  });
}
