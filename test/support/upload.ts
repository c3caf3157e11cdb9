/** Uploads a small file to a daemon's own vault, attaches it to a note, and gives its path. */
export async function attachUpload({ url, token, api }, noteId, name) {
  const body = new FormData();
  body.set("file", new File([`in ${name}`], name));
  const headers = { authorization: `Bearer ${token}` };
  const { path } = await (
    await fetch(`${url}/vault/default/api/storage/upload`, { method: "POST", headers, body })
  ).json();
  await api("POST", `/vault/default/api/notes/${noteId}/attachments`, { path });
  return path;
}
