import type { Db } from "../../database.ts";
import { addAgentNames, addSecretOwners } from "./agent-names.ts";
import { addApprovalRules } from "./approval-rules.ts";
import { addCacheStamp } from "./cache-stamp.ts";
import { addScratchMarks, dropTakenAlbumParts } from "./channel-kit.ts";
import { addClaimHolders } from "./claim-holders.ts";
import { addDailySpend } from "./daily-spend.ts";
import { addDeletedFiles } from "./deleted-files.ts";
import { addSlicedSearch } from "./long-notes.ts";
import { addMessageAgents } from "./message-agents.ts";
import { addNoteHistory } from "./note-history.ts";
import { indexNoteLinks } from "./note-links.ts";
import { addOwnSetup } from "./own-setup.ts";
import { addPeople } from "./people.ts";
import { usePlainNames } from "./plain-names.ts";
import { addRankedSearch } from "./ranked-search.ts";
import { storeReasonCodes } from "./reason-codes.ts";
import { addSecretHosts } from "./secret-hosts.ts";
import { addSeveralVaults } from "./several-vaults.ts";
import { stateGrants } from "./stated-grants.ts";
import { addUndo } from "./undo.ts";
import { addWholeAnswers } from "./whole-answers.ts";

/** Every change to what release 0.1.0 stored. */
export async function upgradeFromFirstRelease(db: Db): Promise<void> {
  await addWholeAnswers(db);
  await addClaimHolders(db);
  await addAgentNames(db);
  await addSecretOwners(db);
  await stateGrants(db);
  await usePlainNames(db);
  await storeReasonCodes(db);
  await addScratchMarks(db);
  await dropTakenAlbumParts(db);
  await addPeople(db);
  await addMessageAgents(db);
  await addSeveralVaults(db);
  await addNoteHistory(db);
  await addDeletedFiles(db);
  await addRankedSearch(db);
  await indexNoteLinks(db);
  await addSlicedSearch(db);
  await addApprovalRules(db);
  await addSecretHosts(db);
  await addUndo(db);
  await addOwnSetup(db);
  await addDailySpend(db);
  await addCacheStamp(db);
}
