// npm run local-model
import { BASE_URL, MODEL, startServer } from "./server.ts";

await startServer();
console.log(
  `Serving until Ctrl-C. In another terminal:\n  npx agentlab run ch12 --model ${MODEL} --base-url ${BASE_URL}`,
);
