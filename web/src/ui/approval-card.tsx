import "./approval-card.css";
import { useId, useState } from "react";
import { type Answer, api } from "../api/client.ts";
import { useAction } from "../api/hooks.ts";
import { useMember, useSelf } from "../api/viewer.ts";
import { Button } from "./button.tsx";
import { Diff } from "./diff.tsx";
import { Field } from "./field.tsx";
import { Time } from "./format.tsx";
import { Failure } from "./status.tsx";
import { ToolInput, toolName } from "./tool-input.tsx";
import { spelledOut } from "./unseen.ts";

type Verdict = { decision: "allow" | "always" | "deny"; reason?: string } | { answers: string[] };

type PendingApproval = Answer<"GET", "/api/approvals">["approvals"][number];
type Question = NonNullable<PendingApproval["questions"]>[number];

interface Asking {
  approval: PendingApproval;
  busy: boolean;
  decide(verdict: Verdict): void;
}

/** A tool call or a question that waits for a person, with the ways to answer it. */
export function ApprovalCard({ approval }: { approval: PendingApproval }) {
  const { id, agent, kind, tool, relayed, expiresAt, person } = approval;
  const self = useSelf();
  const forWhom = person && self && person !== self.name ? ` for ${person}` : "";
  const { mutate, isPending, error } = useAction((verdict: Verdict) =>
    api("POST", "/api/approvals/{id}", { path: { id }, body: verdict }),
  );
  const Body = kind === "question" ? Questions : ToolCall;
  return (
    <fieldset className="approval stack">
      <legend>
        {kind === "question" ? `${agent} has a question` : `${agent} asks to use ${toolName(tool)}`}
        {forWhom}
      </legend>
      <Body approval={approval} busy={isPending} decide={mutate} />
      <Failure error={error} />
      <p className="soft small">
        No answer by <Time at={expiresAt} /> {relayed ? "leaves it to the session’s own terminal" : "counts as no"}.
      </p>
    </fieldset>
  );
}

function ToolCall({ approval: { input, diff, always, relayed, person }, busy, decide }: Asking) {
  const [member, self] = [useMember(), useSelf()];
  const [reason, setReason] = useState("");
  return (
    <>
      {diff ? <Edit input={input} diff={diff} /> : <ToolInput input={input} />}
      <div className="row">
        <Button variant="primary" busy={busy} onClick={() => decide({ decision: "allow" })}>
          Allow once
        </Button>
        <Button variant="danger" busy={busy} onClick={() => decide({ decision: "deny", reason })}>
          Deny
        </Button>
        {always && !member && (
          <Button busy={busy} onClick={() => decide({ decision: "always" })}>
            Always allow {always.map(toolName).join(" and ")}
            {person && self && person !== self.name && ", for everyone"}
          </Button>
        )}
      </div>
      {!relayed && (
        <Field label="If not, what should it do instead?">
          <input placeholder="Optional" value={reason} onChange={({ target }) => setReason(target.value)} />
        </Field>
      )}
    </>
  );
}

function Edit({ input, diff }: { input: unknown; diff: string }) {
  const { file_path, replace_all }: Record<string, unknown> = Object(input);
  return (
    <>
      <p>
        <code>{spelledOut(`${file_path}`)}</code>
        {replace_all === true && ", at every match"}
      </p>
      <Diff diff={spelledOut(diff.replaceAll("\r\n", "\n"))} />
    </>
  );
}

function Questions({ approval, busy, decide }: Asking) {
  const { questions = [] } = approval;
  const [answers, setAnswers] = useState(() => questions.map(() => ""));
  return (
    <form
      className="stack"
      onSubmit={(event) => {
        event.preventDefault();
        decide({ answers });
      }}
    >
      {questions.map((question, at) => (
        <Choice key={question.question} {...question} onAnswer={(text) => setAnswers(answers.with(at, text))} />
      ))}
      <div className="row">
        <Button type="submit" variant="primary" busy={busy || answers.includes("")}>
          Answer
        </Button>
        <Button busy={busy} onClick={() => decide({ decision: "deny" })}>
          Skip
        </Button>
      </div>
    </form>
  );
}

/** The answer is the labels of the chosen options, or else the person's own words. */
function Choice({ question, options = [], multiSelect, onAnswer }: Question & { onAnswer(text: string): void }) {
  const name = useId();
  const [{ picked, words }, setChoice] = useState({ picked: [] as number[], words: "" });
  function choose(picked: number[], words = "") {
    setChoice({ picked, words });
    onAnswer(words.trim() || picked.map((at) => options[at]?.label).join(", "));
  }
  const toggled = (at: number) => (picked.includes(at) ? picked.filter((one) => one !== at) : [...picked, at]);
  return (
    <fieldset className="choice">
      <legend>{question}</legend>
      {options.map(({ label, description }, at) => (
        <label key={label} className="option">
          <input
            type={multiSelect ? "checkbox" : "radio"}
            name={name}
            checked={picked.includes(at)}
            onChange={() => choose(multiSelect ? toggled(at) : [at])}
          />
          <span>
            {label} <span className="soft small">{description}</span>
          </span>
        </label>
      ))}
      <Field label="Or in your own words">
        <input value={words} onChange={(event) => choose([], event.target.value)} />
      </Field>
    </fieldset>
  );
}
