package dyntools

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/rs/zerolog"

	"github.com/toolsidecar/toolsidecar/dyntools/internal/launch"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// Options configure a [Runtime]. A zero field takes its default.
type Options struct {
	Tools    []*Tool
	Toolsets []Toolset

	// ProjectOf may be nil. It names the project whose tools a thread in a folder gets besides these,
	// or returns "". It is asked at each use of a thread, with no lock held, so it must be quick. It
	// may call [Runtime.SetProject].
	ProjectOf func(cwd string) string
	// ConfigSource may be nil. The runtime has it follow the config, and its doors show its notices.
	ConfigSource ConfigSource
	// DeclaredToolsLimit is how many bytes of tools a Codex thread is declared. Past it, the largest
	// toolsets are left to find_tools. The default is 40 kB.
	DeclaredToolsLimit int

	// Programmatic lets a host report programs that the model's provider runs.
	Programmatic bool

	// State is the path of the SQLite file, which many processes may share. If
	// it is empty, a temporary one is used and nothing outlives the Runtime.
	State string
	// Agent partitions the state file. The default is "default".
	Agent string
	// AllAgents is for a program with which a person looks after the whole state. The runtime's lists
	// then cover every agent, unless their params name one. An id is found under any agent, except by
	// [Runtime.Resolve], which takes calls over.
	AllAgents bool
	// Notify are the places where people are told of questions, jobs and unknown outcomes.
	Notify []Target
	// Guarded names more files that an agent must not be able to write, such as
	// the config. A thread whose folder holds one, or State, gets a warning.
	Guarded []string

	// WorkLimit is how many calls run at once. The default is 64.
	WorkLimit int
	// InitLimit is how many init jobs run at once. The default is 3.
	InitLimit int
	// JobLimit is how many calls of [Background] tools the agent may have running, in all
	// processes together. The default is 16.
	JobLimit int
	// Worker, if set, lets background commands outlive this process.
	Worker *Worker
	// LifecycleTimeout bounds a drain, the closing of the toolsets, and the wait
	// for a state file that another process has locked. The default is 5 s.
	LifecycleTimeout time.Duration
	// OutputLimit is how many bytes of a result's text are sent. The default is
	// 1 MiB.
	OutputLimit int
	// KeptOutputLimit is how many bytes of one call's output are kept. Of a longer one, the
	// start and the end are. The default is 256 MiB.
	KeptOutputLimit int64
	// KeptOutputTotal is how many bytes of output the state may keep in all. The oldest
	// outputs make room. The default is 2 GiB.
	KeptOutputTotal int64
	// QuestionLimit is how many questions may be open. The default is 100,000.
	QuestionLimit int
	// FenceMemory is how many fenced turns and closed threads are remembered.
	// The default is 10,000.
	FenceMemory int
	// QuestionExpiry is how long an open question or an unused answer lasts. The
	// default is 7 days.
	QuestionExpiry time.Duration
	// JournalRetention is how long an ended call is kept. The default is 30 days.
	JournalRetention time.Duration

	// Secrets are masked in all that is stored or sent. Give the same set to the
	// connections, and write the log through it.
	Secrets *Secrets
	// Log hears of what no caller can be told. Its zero value drops all.
	Log zerolog.Logger

	restrictions []func(context.Context, *Call) error
}

const defaultDeclaredToolsLimit = 40_000

func (o Options) withDefaults() (Options, error) {
	const day = 24 * time.Hour
	o.Agent = cmp.Or(o.Agent, "default")
	o.Secrets = cmp.Or(o.Secrets, &Secrets{})
	for _, secret := range launch.ProxySecrets() { // Every program inherits them.
		o.Secrets.Add(secret)
	}
	for _, target := range o.Notify {
		for _, secret := range target.Secrets {
			o.Secrets.Add(secret)
		}
	}
	o.WorkLimit = cmp.Or(o.WorkLimit, 64)
	o.JobLimit = cmp.Or(o.JobLimit, 16)
	o.InitLimit = cmp.Or(o.InitLimit, 3)
	o.LifecycleTimeout = cmp.Or(o.LifecycleTimeout, 5*time.Second)
	o.OutputLimit = cmp.Or(o.OutputLimit, defaultOutputLimit)
	o.KeptOutputLimit = cmp.Or(o.KeptOutputLimit, 256<<20)
	o.KeptOutputTotal = cmp.Or(o.KeptOutputTotal, 2<<30)
	o.QuestionLimit = cmp.Or(o.QuestionLimit, 100_000)
	o.FenceMemory = cmp.Or(o.FenceMemory, 10_000)
	o.QuestionExpiry = cmp.Or(o.QuestionExpiry, 7*day)
	o.JournalRetention = cmp.Or(o.JournalRetention, 30*day)
	least := min(o.WorkLimit, o.JobLimit, o.InitLimit, o.OutputLimit, o.QuestionLimit, o.FenceMemory)
	shortest := min(o.LifecycleTimeout, o.QuestionExpiry, o.JournalRetention)
	if least < 0 || shortest < 0 || min(o.KeptOutputLimit, o.KeptOutputTotal) < 0 {
		return o, errors.New("limits and durations must not be negative")
	}
	return o, cmp.Or(protocol.CheckID("the agent's name", o.Agent), checkTargets(o.Notify))
}

// Restrict returns options in which check is the first [InputGuardrail] of every
// tool that has an approval or a connection, whichever toolset gives it, and of every
// project's tool. Those are the tools that rest on what the state says a person allowed.
func (o Options) Restrict(check func(ctx context.Context, call *Call) error) Options {
	o.restrictions = slices.Insert(slices.Clone(o.restrictions), 0, check)
	return o
}
