import { join } from "node:path";
import Database from "better-sqlite3";

/** Makes a stopped daemon's only exchange into a long conversation, by copying its rows until there are `notes` notes. */
export function multiplyExchange(dataDir, notes) {
  const db = new Database(join(dataDir, "tandem.db"));
  db.exec(
    "pragma synchronous = off; pragma journal_mode = off; pragma foreign_keys = off; pragma cache_size = -2000000; begin",
  );
  const value = (sql) => db.prepare(sql).pluck().get();
  const [asked, answered] = db.prepare("select id from messages order by seq").pluck().all();
  const [lastNote, lastTick] = [value("select max(seq) from notes"), value("select tick from vault_clock")];
  db.exec(`create temp table copies as with recursive up(n) as (select 1 union all select n + 1 from up where n < ${notes / 2 - 1})
    select n, lower(hex(randomblob(18))) as asked, lower(hex(randomblob(18))) as answered from up`);

  /** Each copy has ids of its own, wherever they occur. `changes` gives other columns by SQL, or null to leave one out. */
  function copy(table, where, changes = {}) {
    const columns = db.pragma(`table_info(${table})`).filter(({ name }) => changes[name] !== null);
    const withOwnIds = (name) =>
      `replace(replace("${name}", '${asked}', copies.asked), '${answered}', copies.answered)`;
    const values = columns.map(({ name, type }) => changes[name] ?? (type === "TEXT" ? withOwnIds(name) : `"${name}"`));
    db.exec(`create temp table model as select * from ${table} where ${where}`);
    db.exec(
      `insert into ${table} (${columns.map(({ name }) => `"${name}"`)}) select ${values} from copies cross join model`,
    );
    db.exec("drop table model");
  }

  const seqs = db.prepare("select seq from notes where id in (?, ?) order by seq").pluck().all(asked, answered);
  const nth = (column) => `2 * n - (${column} = ${seqs[0]})`;
  const ofNotes = [`note_seq in (${seqs})`, { note_seq: `${lastNote} + ${nth("note_seq")}` }];
  copy("messages", "true", { seq: null, source_id: "source_id || n" });
  copy("turns", "true");
  copy("events", "true", { seq: null });
  copy("spend", "true", { id: null, day: "date('now', '-' || (n % 365) || ' days')" });
  copy("notes", `seq in (${seqs})`, { seq: `${lastNote} + ${nth("seq")}`, tick: `${lastTick} + ${nth("seq")}` });
  copy("note_contents", ...ofNotes);
  copy("note_facets", ...ofNotes);
  db.exec(`insert into note_search (rowid, text)
    select seq, 'the usual words w' || (seq % 100) || ' v' || (seq % 9973) || iif(seq % ${notes / 5} = 777, ' zeugma', '')
    from notes where seq > ${lastNote}`);
  // A ranked search reads the notes that the index proposes.
  db.exec(`update note_contents set content = '"the usual words zeugma"'
    where note_seq in (select rowid from note_search where note_search match 'zeugma')`);
  db.exec(`update vault_clock set tick = (select max(tick) from notes);
    insert or replace into settings values ('mark:vault:default', json_quote(cast((select tick from vault_clock) as text)));
    commit`);
  db.close();
}
