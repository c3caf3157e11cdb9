import Database from "better-sqlite3";

/** Has every SQLite statement of this process run through `around(statement, execute)`. */
export function aroundStatements(around) {
  const prototype = Object.getPrototypeOf(new Database(":memory:").prepare("select 1"));
  for (const method of ["run", "all"]) {
    const execute = prototype[method];
    prototype[method] = function (...values) {
      return around(this, () => execute.apply(this, values));
    };
  }
}
