import { check, defineChapter, reply } from "agentlab";
import { answer } from "../agent.ts";

export default defineChapter({
  title: "A library desk, on @anthropic-ai/sdk",
  about: "A streaming loop on the Messages API.",
  scenarios: [
    {
      name: "counts_the_copies",
      claim: "The agent checks the shelf instead of guessing.",
      mock: [reply.call("copies_on_shelf", { title: "Middlemarch" }), reply.text("We have 2 copies on the shelf.")],
      run: () => answer("How many copies of Middlemarch do you have?"),
      checks: [check.calledTool("copies_on_shelf", { title: "Middlemarch" }), check.answer(/\b(2|two)\b/i)],
    },
    {
      name: "passes_on_a_tool_error",
      claim: "When the tool fails, the model reads why, and says so.",
      mock: [
        reply.call("copies_on_shelf", { title: "Ulysses" }),
        reply.from((request) => reply.text(`Sorry. ${request.messages.at(-1)?.content}`)),
      ],
      run: () => answer("Is Ulysses in?"),
      checks: [check.answer(/catalog/)],
    },
  ],
});
