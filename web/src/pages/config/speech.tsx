import { useState } from "react";
import { api } from "../../api/client.ts";
import { useApi } from "../../api/hooks.ts";
import { Button } from "../../ui/button.tsx";
import { useChanges } from "../../ui/changes.ts";
import { ConfirmButton } from "../../ui/dialog.tsx";
import { Field } from "../../ui/field.tsx";
import { Check, FormDialog, VERBATIM } from "../../ui/form.tsx";
import { Item, Items } from "../../ui/items.tsx";
import { Card } from "../../ui/page.tsx";
import { Loaded } from "../../ui/status.tsx";

const SPEECH = "/api/credentials/speech";

export function Speech() {
  const [isEditing, setEditing] = useState(false);
  const query = useApi(SPEECH);
  const remove = (
    <ConfirmButton
      small
      aria-label="Remove the speech server"
      title="Remove the speech server?"
      detail="Agents will get voice notes as files, which they cannot hear."
      confirm="Remove"
      action={() => api("DELETE", SPEECH)}
    >
      Remove
    </ConfirmButton>
  );
  const edit = (
    <Button onClick={() => setEditing(true)}>{query.data?.server ? "Change the server" : "Add a speech server"}</Button>
  );
  return (
    <Card anchor="speech" title="Voice notes" actions={edit}>
      <Loaded query={query}>
        {({ server }) => (
          <Items empty="With a speech server, agents get the words of your voice notes. It can run on this machine.">
            {server && (
              <Item title={server.url} actions={remove}>
                <p className="soft small">Every recording that a person sends goes there, to {server.model}.</p>
              </Item>
            )}
          </Items>
        )}
      </Loaded>
      {isEditing && <SpeechDialog onClose={() => setEditing(false)} />}
    </Card>
  );
}

export function SpeechDialog({ onClose }: { onClose(): void }) {
  const { url = "", model = "whisper-1", language = "", hasKey } = useApi(SPEECH).data?.server ?? {};
  const { values, bind, set } = useChanges({ url, model, language, key: "", check: true });

  async function save() {
    const server = {
      url: values.url.trim(),
      model: values.model,
      key: values.key.trim() || undefined,
      language: values.language.trim() || undefined,
    };
    if (values.check) {
      const { finding } = await api("POST", "/api/credentials/speech/check", { body: { server } });
      if (finding.status === "fail") throw new Error(`${finding.detail} ${finding.fix}`);
    }
    await api("POST", SPEECH, { body: server });
  }

  return (
    <FormDialog
      title="Set the speech server"
      submit="Store"
      replaces={hasKey && "the speech server’s key"}
      action={save}
      onClose={onClose}
    >
      <Field label="Server" hint="Any that has OpenAI’s transcription API, such as Groq’s or whisper.cpp’s.">
        <input required type="url" placeholder="https://api.openai.com/v1" {...VERBATIM} {...bind("url")} />
      </Field>
      <Field label="Key" hint={hasKey ? "Enter it again." : "Only if the server takes one."}>
        <input type="password" {...VERBATIM} {...bind("key")} />
      </Field>
      <div className="columns">
        <Field label="Model">
          <input required {...VERBATIM} {...bind("model")} />
        </Field>
        <Field label="Language">
          <input placeholder="Any" {...VERBATIM} {...bind("language")} />
        </Field>
      </div>
      <Check checked={values.check} onChange={({ target }) => set("check", target.checked)}>
        Try it first, with a second of silence
      </Check>
    </FormDialog>
  );
}
