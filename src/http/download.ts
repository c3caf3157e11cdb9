interface Download {
  name: string;
  mimeType: string;
  size: number;
  chunks(): AsyncIterable<Uint8Array> | Iterable<Uint8Array>;
}

/** Anyone who can write could store a page or a script, so no browser may run a file on our origin. */
export function download(file: Download): Response {
  const name = encodeURIComponent(file.name.slice(-200).toWellFormed()).replace(
    /['()*]/g,
    (character) => `%${character.charCodeAt(0).toString(16)}`,
  );
  return new Response(ReadableStream.from(file.chunks()), {
    headers: {
      "content-type": /script/i.test(file.mimeType) ? "application/octet-stream" : file.mimeType,
      "content-length": String(file.size),
      "content-disposition": `attachment; filename*=UTF-8''${name}`,
      "content-security-policy": "default-src 'none'; sandbox",
      "x-content-type-options": "nosniff",
    },
  });
}

/** A .tar.gz that is made as it is sent. */
export function archiveDownload({ name, archive }: { name: string; archive: ReadableStream<Uint8Array> }): Response {
  const headers = { "content-type": "application/gzip", "content-disposition": `attachment; filename="${name}"` };
  return new Response(archive, { headers });
}
