import { check, defineChapter, reply } from "agentlab";
import { answer } from "../agent.ts";

export default defineChapter({
  title: "Tides, on @google/genai",
  about: "A chat on generateContent, which keeps the history and its thought signatures.",
  scenarios: [
    {
      name: "looks_up_the_tide",
      claim: "The agent reads the tide table instead of guessing.",
      mock: [
        reply.call("high_tide", { harbour: "Whitby" }),
        reply.from((request) => reply.text(`High tide is at ${request.messages.at(-1)?.content}.`)),
      ],
      run: () => answer("When is high tide at Whitby?"),
      checks: [check.calledTool("high_tide", { harbour: /whitby/i }), check.answer("6:40")],
    },
  ],
});
