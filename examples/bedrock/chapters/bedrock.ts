import { check, defineChapter, reply } from "agentlab";
import { answer } from "../agent.ts";

export default defineChapter({
  title: "Platforms, on AWS's Bedrock client",
  about: "A loop on Converse, which the client sends over HTTP/2.",
  scenarios: [
    {
      name: "finds_the_platform",
      claim: "The agent reads the departures instead of guessing.",
      mock: [reply.call("platform_for", { town: "York" }), reply.text("It leaves from platform 4.")],
      run: () => answer("Which platform for York?"),
      checks: [check.calledTool("platform_for", { town: /york/i }), check.answer("4")],
    },
  ],
});
