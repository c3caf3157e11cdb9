import { useQuery } from "@tanstack/react-query";
import { Download } from "lucide-react";
import type { Attachment } from "../../../../src/core/ports/vault.ts";
import { apiUrl } from "../../api/client.ts";
import { vault } from "./vault.ts";

/** An attachment as a download. The vault lists it by a random path, and names it only in the download's headers. */
export function FileLink({ file }: { file: Attachment }) {
  const url = apiUrl("/vault/{vault}/api/storage/{path}", { path: { vault, path: file.path } });
  const { data: name } = useQuery({ queryKey: ["file name", url], queryFn: () => nameAt(url), staleTime: "static" });
  return (
    <a className="row" download href={url}>
      <Download /> {name || `A file (${file.mimeType})`}
    </a>
  );
}

async function nameAt(url: string): Promise<string> {
  const { headers } = await fetch(url, { method: "HEAD" });
  return decodeURIComponent(/filename\*=UTF-8''([^;]+)/i.exec(headers.get("content-disposition") ?? "")?.[1] ?? "");
}
