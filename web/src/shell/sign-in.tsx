import { useSearch } from "@tanstack/react-router";
import { useState } from "react";
import { api } from "../api/client.ts";
import { useAction } from "../api/hooks.ts";
import { AGENT } from "../api/query-client.ts";
import { Button } from "../ui/button.tsx";
import { Field } from "../ui/field.tsx";
import { Failure, Notice } from "../ui/status.tsx";
import { readStored, writeStored } from "../ui/stored.ts";
import { type HubEntry, HubSignIn } from "./hub-sign-in.tsx";
import mark from "./mark.svg";

interface SignInProps {
  passwordSet: boolean;
  demo: boolean;
  hub?: HubEntry;
  /** The app was open when its sign-in ended. */
  ended: boolean;
}

const LAST_ROLE = "last-role";

/** Once a sign-in has ended, the daemon no longer knows whose this browser was. */
export const rememberRole = (role: "owner" | "member") => writeStored(LAST_ROLE, role);

export function SignIn(props: SignInProps) {
  const { link } = useSearch({ strict: false });
  const [wasMember, setWasMember] = useState(() => readStored(LAST_ROLE) === "member");
  if (!wasMember) return <OwnersSignIn {...props} />;
  return (
    <main className="sign-in card stack">
      <img src={mark} alt="" width={44} height={44} />
      <h1>You are signed out</h1>
      {link === "used" && <UsedLink />}
      <p>To come back, ask the owner for a new link.</p>
      <Button onClick={() => setWasMember(false)}>Sign in as the owner</Button>
    </main>
  );
}

function UsedLink() {
  return <Notice tone="warn">That link has been used or has expired. Each works once.</Notice>;
}

function OwnersSignIn({ passwordSet, demo, hub, ended }: SignInProps) {
  const { link, signed } = useSearch({ strict: false });
  const [password, setPassword] = useState("");
  const signIn = useAction(() => api("POST", AGENT, { body: { password } }));
  const open = <code>tandem open{demo && " --demo"}</code>;
  return (
    <main className="sign-in card stack">
      <img src={mark} alt="" width={44} height={44} />
      <h1>Sign in to Tandem</h1>
      {ended && <Notice tone="warn">Your sign-in has ended. Sign in again to carry on where you were.</Notice>}
      {!ended && link === "used" && <UsedLink />}
      {hub && <HubSignIn {...hub} isAutomatic={signed !== "out"} />}
      {passwordSet && (
        <form
          className="stack"
          onSubmit={(event) => {
            event.preventDefault();
            signIn.mutate();
          }}
        >
          <Field label="Password">
            <input
              type="password"
              autoComplete="current-password"
              required
              value={password}
              onChange={(event) => setPassword(event.target.value)}
            />
          </Field>
          <Failure error={signIn.error} />
          <Button type="submit" variant="primary" busy={signIn.isPending}>
            Sign in
          </Button>
        </form>
      )}
      <p className="soft">
        {passwordSet || hub ? "Or run" : "Run"} {open} on the computer where Tandem runs, and open the link that it
        prints.
      </p>
      <p className="soft">On a phone, scan the code under Config on a device that is signed in.</p>
      {!passwordSet && !hub && (
        <p className="soft small">Once you are in, set a password in Config for your other devices.</p>
      )}
      <p className="soft">If someone else runs this Tandem, ask them for a new link.</p>
    </main>
  );
}
