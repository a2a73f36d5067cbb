import { useHumanInTheLoop } from "@copilotkit/react-core/v2";
import { z } from "zod";

export const ASK_USER = "ask_user";

const parameters = z.object({
  questions: z.array(z.object({ question: z.string(), options: z.array(z.string()).min(1) })).min(1),
});

/** A frontend tool. The server offers it to every agent of the team, and pauses the one that calls it. */
export function useQuestions() {
  useHumanInTheLoop({
    name: ASK_USER,
    description: "Ask the person to choose among options.",
    parameters,
    render: ({ args, respond }) => (respond ? <Questions {...args} respond={respond} /> : null),
  });
}

function Questions({ questions, respond }: z.infer<typeof parameters> & { respond(answers: object): void }) {
  return (
    <form className="prompt" action={(answers) => respond(Object.fromEntries(answers))}>
      {questions.map(({ question, options }) => (
        <fieldset key={question}>
          <legend>{question}</legend>
          {options.map((option) => (
            <label key={option}>
              <input type="radio" name={question} value={option} required /> {option}
            </label>
          ))}
        </fieldset>
      ))}
      <button>Answer</button>
    </form>
  );
}
