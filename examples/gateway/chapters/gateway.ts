import { check, defineChapter, reply } from "agentlab";
import { answer } from "../agent.ts";

export default defineChapter({
  title: "Opening hours, through the Vercel AI Gateway",
  about: "The AI SDK, with a model that is given by its name alone.",
  scenarios: [
    {
      name: "checks_the_day",
      claim: "The agent looks the day up, and says that the museum is closed.",
      mock: [
        reply.call("hours_on", { day: "Sunday" }),
        reply.from((request) => reply.text(`On Sunday it is ${request.messages.at(-1)?.content}.`)),
      ],
      run: () => answer("Can I visit on Sunday?"),
      checks: [check.calledTool("hours_on", { day: /sunday/i }), check.answer("closed")],
    },
  ],
});
