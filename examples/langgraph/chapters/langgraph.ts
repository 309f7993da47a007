import { check, defineChapter, reply } from "agentlab";
import { answer } from "../agent.ts";

export default defineChapter({
  title: "Train times, on LangGraph.js",
  about: "A graph around a plain ChatOpenAI, with no callback or adapter.",
  scenarios: [
    {
      name: "reads_the_timetable",
      claim: "The graph goes from the model to the tool and back.",
      mock: [reply.call("next_train", { to: "York" }), reply.text("It leaves at 14:05 from platform 3.")],
      run: () => answer("When is the next train to York?"),
      checks: [check.calledTool("next_train", { to: "York" }), check.answer(/platform 3/i)],
    },
  ],
});
