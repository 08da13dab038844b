//go:build unix

package commands

import (
	"os/exec"
	"path/filepath"
	"testing"
)

func TestFreeTextInAStatementIsAFault(t *testing.T) {
	m := newMachine(t)
	for _, command := range []string{
		`["sqlite3", "db", "select * from users where name = '{v}'"]`,
		`["env", "/usr/bin/sqlite3", "-json", "-cmd", ".mode {v}", "db", "select 1"]`,
		`["psql", "shop", "-Atc", "select '{v}'"]`,
		`["docker", "exec", "db", "mysql", "--execute=select '{v}'"]`,
		`["duckdb", "db", "-c", "select '{v}'"]`,
	} {
		m.configure(command, `args.v.type = "string"`)
		m.contains(m.expect(2, "check"), "config.toml:4: tools.t.command: {v} is free text in a statement of")
	}
}

func TestStatementsTakeWhatCannotBeCode(t *testing.T) {
	m := newMachine(t)
	setup := "create table users(id, name); insert into users values (1, 'ann'), (2, 'bob')"
	m.must(exec.Command(m.need("sqlite3"), filepath.Join(m.workspace, "db"), setup).Run())

	m.configure(`["sqlite3", "db", "select {column} from users where (id = {id} or name = '{name}') and {on}"]`,
		`args.column.enum = ["id", "name"]`,
		`args.id.type = "integer"`,
		`args.name = { type = "string", pattern = '^[a-z]+$' }`,
		`args.on = { type = "boolean", default = true }`)
	m.succeeds(arguments{"column": "name", "id": 1, "name": "bob"}, "ann\nbob")
	m.fails(arguments{"column": "name", "id": 1, "name": "o'neil"}, "name")

	m.configure(`["sqlite3", "-readonly", "{db}", "{sql}"]`, `args.db.type = "string"`, `args.sql.type = "string"`)
	m.succeeds(arguments{"db": "db", "sql": "select count(*) from users; select 'it''s'"}, "2\nit's")

	// With no statement, sqlite3 would run the JSON on its stdin.
	m.configure(`["sqlite3", "db", "select {id}"]`, `args.id = { type = "integer", optional = true }`)
	m.fails(arguments{}, "id: ")
}
