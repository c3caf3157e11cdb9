import { useRef, useState } from "react";
import type { ImportLine, ImportOptions, ImportProgress } from "../../../../src/core/ports/transfer.ts";
import { apiUrl } from "../../api/client.ts";
import { useAction } from "../../api/hooks.ts";
import { Button } from "../../ui/button.tsx";
import { Card } from "../../ui/page.tsx";
import { Failure } from "../../ui/status.tsx";
import { ImportReport } from "./import-report.tsx";

/** Choosing what to import starts a dry run. */
export function Transfer() {
  const [folderPicker, archivePicker] = [useRef<HTMLInputElement>(null), useRef<HTMLInputElement>(null)];
  const [progress, setProgress] = useState<ImportProgress>();
  const run = useAction(async ({ files, ...options }: ImportOptions & { files: File[] }) => {
    setProgress(undefined);
    return upload(await asArchive(files), options, setProgress);
  });

  function choose({ target }: { target: HTMLInputElement }) {
    if (target.files?.length) run.mutate({ files: [...target.files], dryRun: true, overwrite: false });
    target.value = "";
  }

  return (
    <Card title="Export and import">
      <p className="soft">
        An export holds every note of the embedded vault as Markdown, with its attachments, and opens in Obsidian. You
        can import one, an Obsidian vault, or any folder of Markdown files.
      </p>
      <div className="row">
        <a className="button" download href={apiUrl("/api/export")}>
          Export the notes
        </a>
        <Button busy={run.isPending} onClick={() => folderPicker.current?.click()}>
          Import a folder
        </Button>
        <Button busy={run.isPending} onClick={() => archivePicker.current?.click()}>
          Import an archive
        </Button>
        <input ref={folderPicker} type="file" hidden onChange={choose} {...{ webkitdirectory: "" }} />
        <input ref={archivePicker} type="file" hidden onChange={choose} accept=".tar,.gz,.tgz" />
      </div>
      {run.isPending && <progress aria-label="Files read" max={progress?.total} value={progress?.done} />}
      <Failure error={run.error} />
      {run.data && (
        <ImportReport
          report={run.data}
          asked={run.variables}
          canWait
          onImport={(options) => run.mutate({ ...run.variables, ...options })}
        />
      )}
    </Card>
  );
}

async function asArchive(files: File[]): Promise<Blob> {
  if (files[0] && !files[0].webkitRelativePath) return files[0];
  const { create, WriteEntry } = await import("tar/core");
  const entries = files.map((file) => {
    const path = file.webkitRelativePath.replace(/^[^/]*\//, "");
    // The report names a repository as passed over, which takes none of its bytes.
    return new WriteEntry({ path, mtime: new Date(file.lastModified) }, path.startsWith(".git/") ? "" : file);
  });
  return new Response(create({}, entries)).blob();
}

async function upload(body: Blob, options: ImportOptions, onProgress: (report: ImportProgress) => void) {
  const { dryRun, overwrite, trust = false } = options;
  const query = { dryRun: String(dryRun), overwrite: String(overwrite), trust: String(trust) };
  const answer = await fetch(apiUrl("/api/import", { query }), { method: "POST", body });
  if (!answer.ok || !answer.body) {
    throw new Error(
      (await answer.json().catch(() => ({}))).error ?? `The upload was refused (status ${answer.status}).`,
    );
  }
  const reader = answer.body.pipeThrough(new TextDecoderStream()).getReader();
  const remarks: ImportProgress["remarks"][] = [];
  let partial = "";
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    const lines = (partial + chunk.value).split("\n");
    partial = lines.pop() ?? "";
    for (const line of lines.map((text): ImportLine => JSON.parse(text))) {
      if ("error" in line) throw new Error(line.error);
      remarks.push(line.remarks);
      if (line.finished) return { ...line, remarks: remarks.flat() };
      onProgress(line);
    }
  }
  throw new Error("Tandem stopped during the import. Import again: that adds the rest.");
}
