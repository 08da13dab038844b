//go:build unix

package conformance

import (
	"database/sql"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/toolsidecar/toolsidecar/conformance/internal/sidecar"
)

func TestScripts(t *testing.T) {
	t.Parallel()
	binary := sidecar.Binary(t)
	testscript.Run(t, testscript.Params{
		Dir: "testdata", RequireUniqueNames: true, Cmds: commands(),
		Setup: func(env *testscript.Env) error {
			env.Values[scriptKey{}] = &script{binary: binary, hosts: map[string]*host{}}
			env.Vars = append(env.Vars, environment(env.WorkDir)...)
			return furnish(env.WorkDir)
		},
	})
}

// environment keeps a process's config and state inside dir.
func environment(dir string) []string {
	return []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "TMPDIR=" + dir,
		"TOOLSIDECAR_CONFIG=" + filepath.Join(dir, "config.toml"),
		"TOOLSIDECAR_STATE=" + filepath.Join(dir, "state", "state.db"),
	}
}

// furnish puts the common tools in dir. A config.toml there stays, and a
// settings.toml goes before the common config.
func furnish(dir string) error {
	tools, err := os.ReadDir("testdata/tools")
	if err != nil {
		return err
	}
	for _, tool := range tools {
		target := filepath.Join(dir, tool.Name())
		if _, err := os.Stat(target); err == nil {
			continue
		}
		content, err := os.ReadFile(filepath.Join("testdata/tools", tool.Name()))
		if err != nil {
			return err
		}
		if tool.Name() == "config.toml" {
			settings, err := os.ReadFile(filepath.Join(dir, "settings.toml"))
			if err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
			content = append(settings, content...)
		}
		if err := writeExecutable(target, content); err != nil {
			return err
		}
	}
	return os.WriteFile(filepath.Join(dir, "effects"), nil, 0o666)
}

type scriptKey struct{}

// script is the state of one running script.
type script struct {
	*testscript.TestScript
	binary  string
	hosts   map[string]*host
	current *host
	state   *sql.Conn // one connection, so that a transaction can span commands
	origin  *origin
	negated bool // the command has a "!"
}

type command struct {
	run       func(*script, []string)
	min, max  int // arguments
	negatable bool
}

func commands() map[string]func(*testscript.TestScript, bool, []string) {
	const many = 99
	table := map[string]command{
		"start":        {run: (*script).start, max: many},
		"use":          {run: (*script).use, min: 1, max: 1},
		"eof":          {run: (*script).eof},
		"signal":       {run: (*script).signal, min: 1, max: 1},
		"close-stdout": {run: (*script).closeStdout},
		"stall":        {run: (*script).stall},
		"crash":        {run: (*script).crash},
		"exits":        {run: (*script).exits, min: 1, max: 1},
		"finish":       {run: (*script).finish},

		"send":    {run: (*script).send, min: 2, max: 3},
		"notify":  {run: (*script).notify, min: 1, max: 2},
		"call":    {run: (*script).call, min: 3, max: 5},
		"write":   {run: (*script).write, min: 1, max: 1},
		"request": {run: (*script).request, min: 1, max: 3},
		"refused": {run: (*script).refused, min: 3, max: 4},
		"submit":  {run: (*script).submit, min: 1, max: 2},
		"poll":    {run: (*script).poll, min: 3, max: 3},

		"result":  {run: (*script).result, min: 1, max: 2},
		"success": {run: (*script).success, min: 2, max: 2},
		"failure": {run: (*script).failure, min: 2, max: 2},
		"error":   {run: (*script).errorReply, min: 2, max: 3},
		"event":   {run: (*script).event, min: 2, max: 2},
		"asked":   {run: (*script).asked, min: 2, max: 3},
		"holding": {run: (*script).holding, min: 1, max: 1},
		"before":  {run: (*script).before, min: 2, max: 2},
		"quiet":   {run: (*script).quiet},
		"idle":    {run: (*script).idle},

		"origin":    {run: (*script).serveOrigin},
		"requested": {run: (*script).requested},
		"respond":   {run: (*script).respond},
		"scratch":   {run: (*script).scratch, min: 1, max: 1},

		"release":     {run: (*script).release, min: 1, max: 1},
		"gone":        {run: (*script).gone, min: 1, max: 1},
		"effects":     {run: (*script).effects, max: many},
		"toolsidecar": {run: (*script).toolsidecar, min: 1, max: many, negatable: true},
		"prints":      {run: (*script).prints, min: 2, max: many},
		"await":       {run: (*script).await, min: 2, max: many},
		"sql":         {run: (*script).sql, min: 1, max: 1},
		"repeat":      {run: (*script).repeat, min: 3, max: 3},
		"replace":     {run: (*script).replace, min: 3, max: 3},
	}
	adapted := map[string]func(*testscript.TestScript, bool, []string){}
	for name, c := range table {
		adapted[name] = c.invoke
	}
	return adapted
}

func (c command) invoke(ts *testscript.TestScript, negated bool, args []string) {
	if len(args) < c.min || len(args) > c.max || negated && !c.negatable {
		ts.Fatalf("wrong usage; see README.md")
	}
	s := ts.Value(scriptKey{}).(*script)
	s.TestScript, s.negated = ts, negated
	// JSON is written in single quotes, where testscript expands nothing.
	variable := regexp.MustCompile(`\$\{\w+\}`)
	for i, arg := range args {
		args[i] = variable.ReplaceAllStringFunc(arg, func(name string) string { return ts.Getenv(strings.Trim(name, "${}")) })
	}
	c.run(s, args)
}

// optional returns args[i], or a default if there is none.
func optional(args []string, i int, otherwise string) string {
	if i < len(args) {
		return args[i]
	}
	return otherwise
}

func (s *script) number(text string) int {
	n, err := strconv.Atoi(text)
	s.Check(err)
	return n
}

// try matches a pattern, and on success sets the variables that it captures.
func (s *script) try(pattern, text string) error {
	captured, err := match(pattern, text)
	if err == nil {
		for name, value := range captured {
			s.Setenv(name, value)
		}
	}
	return err
}

// eventually repeats a check of what no message announces.
func eventually(check func() error) error { return within(sidecar.Patience, check) }

// within is [eventually] with a limit of its own.
func within(limit time.Duration, check func() error) error {
	deadline := time.Now().Add(limit)
	for pause := time.Millisecond; ; pause = min(2*pause, 100*time.Millisecond) {
		if err := check(); err == nil || time.Now().After(deadline) {
			return err
		}
		time.Sleep(pause)
	}
}

func (s *script) repeat(args []string) {
	s.Setenv(args[0], strings.Repeat(args[2], s.number(args[1])))
}
