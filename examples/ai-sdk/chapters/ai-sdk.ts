import { text } from "node:stream/consumers";
import { check, defineChapter, reply } from "agentlab";
import { answer, streamAnswer } from "../agent.ts";

export default defineChapter({
  title: "Weather, on the Vercel AI SDK",
  about: "The AI SDK speaks the Responses API by default. The script is the same as for any other client.",
  scenarios: [
    {
      name: "compares_two_cities",
      claim: "The agent looks up both cities before it compares them.",
      mock: [
        reply.calls([
          ["temperature", { city: "Oslo" }],
          ["temperature", { city: "Lisbon" }],
        ]),
        reply.text("Lisbon is warmer, by 15 degrees."),
      ],
      run: () => answer("Which is warmer, Oslo or Lisbon?"),
      checks: [
        check.calledTool("temperature", { city: "Oslo" }),
        check.calledTool("temperature", { city: "Lisbon" }),
        check.answer("Lisbon"),
      ],
    },
    {
      name: "streams_its_answer",
      claim: "The streamed answer holds the temperature that the tool returned.",
      mock: [
        reply.call("temperature", { city: "Oslo" }),
        reply.from((request) => reply.text(`It is ${request.messages.at(-1)?.content} degrees in Oslo.`)),
      ],
      run: () => text(streamAnswer("How cold is Oslo?")),
      checks: [check.calledTool("temperature", { city: "Oslo" }), check.answer(/\b4\b/)],
    },
  ],
});
