import { check, defineChapter, reply } from "agentlab";

export default defineChapter({
  title: "Oven temperatures, on pydantic-ai",
  about: "A Python agent on a framework. It finds the model through the variables that lab.spawn sets.",
  scenarios: [
    {
      name: "converts_with_its_tool",
      claim: "The agent runs the conversion, and its answer holds the result.",
      mock: [
        reply.call("to_celsius", { fahrenheit: 350 }),
        reply.from((request) => reply.text(`That is ${request.messages.at(-1)?.content} degrees.`)),
      ],
      run: (lab) => lab.spawn("python3", ["agent.py", "What is 350 Fahrenheit in Celsius?"]),
      checks: [check.calledTool("to_celsius", { fahrenheit: 350 }), check.answer("177")],
    },
  ],
});
