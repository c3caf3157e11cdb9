import { isWithin, type PrivateFolders } from "../../core/ports/sandbox.ts";
import { type Access, fieldOf, fieldRefusal } from "../access.ts";
import { isBelow } from "../host.ts";

/** Real paths, each with all that is under it. In reading the nearest entry decides; in writing a denial always wins. */
export interface Policy {
  denyRead: string[];
  allowRead: string[];
  allowWrite: string[];
  denyWrite: string[];
}

export interface Needs {
  folders: PrivateFolders;
  /** What programs need of the host, which `full` includes anyway. */
  system: string[];
  /** Denied even under `full`. */
  volatile: string[];
  /** Tandem's own additions, which may lie in hidden folders. */
  readable: string[];
  writable: string[];
  /** Linux covers a hidden folder with an empty one. On macOS it takes denials, which can have no exceptions. */
  hidesBy: "covering" | "denying";
}

/** Says an access in sandbox-runtime's terms, or refuses what those cannot say. */
export function planPolicy(access: Access, { folders, system, volatile, readable, writable, hidesBy }: Needs): Policy {
  const { grants, hidden, readsHost } = access;
  // On Linux these are mounted after all that the library lays out.
  const gitFolders = hidesBy === "denying" ? access.gitFolders : [];
  const sources = (canWrite: boolean) =>
    grants.filter((grant) => grant.writable === canWrite).map(({ source }) => source);
  const own = [
    folders.home,
    folders.session,
    folders.outputs,
    ...(access.workspace ? [] : [folders.workspace]),
    ...writable,
    ...gitFolders.map(({ own }) => own),
  ];
  const denied = hidesBy === "denying" ? hidden : [];
  const links = hidesBy === "denying" ? access.links : [];
  const denyWrite = [...access.readOnly, ...sources(false), ...denied, ...links].filter((path) =>
    sources(true).some((folder) => isWithin(path, folder)),
  );

  for (const grant of grants) {
    if (grant.source === grant.target) continue;
    throw fieldRefusal(
      fieldOf(grant, "mountPath"),
      `is ${grant.target}, but sandbox-runtime cannot show ${grant.source} at another path. ` +
        `Set both hostPath and mountPath to ${grant.source}, or on Linux set TANDEM_SANDBOX=bubblewrap.`,
    );
  }
  for (const folder of denied.filter((folder) => own.some((path) => isBelow(path, folder)))) {
    const around = grants.find(({ source }) => isBelow(folder, source));
    if (!around) continue;
    throw fieldRefusal(
      fieldOf(around, "hostPath"),
      `is too wide: on macOS, Tandem's folder ${folder} cannot be hidden inside ${around.source}. ` +
        'Choose a narrower folder, or use "filesystem: full" for reading.',
    );
  }
  for (const folder of [...sources(true), ...own]) {
    const around = denyWrite.find((path) => isBelow(folder, path));
    if (!around) continue;
    const blamed = grants.find(({ source }) => source === folder) ?? grants.find(({ source }) => source === around);
    throw fieldRefusal(
      blamed?.field ?? "mounts",
      `does not fit: sandbox-runtime cannot keep ${folder} writable inside ${around}, which is read-only. ` +
        "Move one of them, or on Linux set TANDEM_SANDBOX=bubblewrap.",
    );
  }

  const allowWrite = [...sources(true), ...own];
  const isGranted = (path: string) => grants.some(({ source }) => source === path);
  return {
    denyRead: [...(readsHost ? volatile.filter((path) => !isGranted(path)) : ["/"]), ...hidden],
    allowRead: [
      ...(readsHost ? [] : system),
      ...sources(false),
      ...allowWrite,
      folders.inbox,
      folders.loaded,
      ...readable,
      ...gitFolders.flatMap(({ objects, largeFiles }) => [objects, largeFiles ?? []].flat()),
    ],
    allowWrite,
    denyWrite,
  };
}
