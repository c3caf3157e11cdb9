import { useNavigate } from "@tanstack/react-router";
import type { Author } from "../../../../src/core/ports/note-history.ts";
import { ApiError, api } from "../../api/client.ts";
import { ActionButton } from "../../ui/form.tsx";

const UNNAMED = {
  owner: "the owner",
  agent: "an agent",
  person: "a member",
  outside: "another program",
  other: "a program",
};

/** Who made a change, and the way to the turn in which an agent did. */
export function By({ author: { kind, name, messageId } }: { author: Author }) {
  const navigate = useNavigate();

  async function openTurn(id: string) {
    const { message } = await api("GET", "/api/messages/{id}", { path: { id } }).catch((error) => {
      const isHidden = error instanceof ApiError && error.code === "not_found";
      throw isHidden ? new Error("That turn is in someone else’s thread, or in one that was deleted.") : error;
    });
    const { channel, threadId: thread } = message;
    await navigate({ to: "/chat/$channel", params: { channel }, search: { thread, message: id } });
  }

  return (
    <>
      <span>by {name && name !== "owner" ? name : UNNAMED[kind]}</span>
      {messageId && (
        <ActionButton small action={() => openTurn(messageId)}>
          Open the turn
        </ActionButton>
      )}
    </>
  );
}
