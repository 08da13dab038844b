package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/toolsidecar/toolsidecar/cmd/toolsidecar/internal/console"
	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// listFlags are the flags of a command that lists what one agent has, or what all have.
type listFlags struct {
	*setup
	allAgents bool
	thread    nonEmpty
	json      bool
}

// addListFlags gives a command those flags and the shared ones. jsonUsage says what --json prints.
func addListFlags(cmd *cobra.Command, jsonUsage string) *listFlags {
	f := &listFlags{setup: addSetup(cmd)}
	cmd.Flags().BoolVar(&f.allAgents, "all-agents", false, "cover every agent of the state")
	cmd.Flags().Var(&f.thread, "thread", "cover only the thread with this `ID`")
	cmd.Flags().BoolVar(&f.json, "json", false, jsonUsage)
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if f.allAgents && f.namesAgent() {
			return usagef("give --agent or --all-agents, not both")
		}
		return f.check()
	}
	return f
}

// listedAgent returns the agent that the list covers, or "" for all.
func (f *listFlags) listedAgent() string {
	if f.allAgents {
		return ""
	}
	return string(f.agent)
}

func (f *listFlags) covers(agent string) bool { return f.allAgents || agent == string(f.agent) }

// list calls show with a runtime on the state, and then says what other agents have open.
// nothing, such as "No jobs", is what it says if there is no state.
func (f *listFlags) list(ctx context.Context, nothing string, show func(*dyntools.Runtime) error) error {
	err := f.withAllAgents(ctx, func(rt *dyntools.Runtime) error {
		if err := show(rt); err != nil {
			return err
		}
		agents, err := rt.Agents().Wait(ctx)
		f.noteOthers(agents)
		return err
	})
	if errors.Is(err, errNoState) {
		return printNothing(f.json, nothing+": "+err.Error())
	}
	return err
}

// printEmpty prints an empty list. It names the agent if the state has others, of which that says nothing.
func (f *listFlags) printEmpty(ctx context.Context, rt *dyntools.Runtime, nothing string) error {
	agents, err := rt.Agents().Wait(ctx)
	if len(f.othersOf(agents, hasCalls)) > 0 {
		nothing += " for the agent " + string(f.agent)
	}
	return cmp.Or(err, printNothing(f.json, nothing))
}

// tally is how many of something an agent has.
type tally struct {
	agent string
	count int
}

func questionsOf(agent protocol.AgentActivity) int { return agent.Questions }
func jobsOf(agent protocol.AgentActivity) int      { return agent.Jobs }
func hasCalls(protocol.AgentActivity) int          { return 1 }

// othersOf returns the agents that the list does not cover and that have some of what count counts.
func (f *listFlags) othersOf(agents []protocol.AgentActivity, count func(protocol.AgentActivity) int) []tally {
	var others []tally
	for _, agent := range agents {
		if n := count(agent); n > 0 && !f.covers(agent.Agent) {
			others = append(others, tally{agent.Agent, n})
		}
	}
	return others
}

// countCovered adds up what count counts over the agents that the list covers.
func (f *listFlags) countCovered(agents []protocol.AgentActivity, count func(protocol.AgentActivity) int) (sum int) {
	for _, agent := range agents {
		if f.covers(agent.Agent) {
			sum += count(agent)
		}
	}
	return sum
}

// noteOthers says on stderr what the agents that the list does not cover have open.
func (f *listFlags) noteOthers(agents []protocol.AgentActivity) {
	f.noteTallies(f.othersOf(agents, questionsOf), "open question", "inbox")
	f.noteTallies(f.othersOf(agents, jobsOf), "open job", "jobs")
}

// noteTallies says how many of a noun other agents have, if any, and which command shows them.
func (f *listFlags) noteTallies(others []tally, noun, command string) {
	if len(others) > 0 {
		f.noteOthersHave(others, english.Plural(sumOf(others), noun, ""), command)
	}
}

func (f *listFlags) noteOthersHave(others []tally, what, command string) {
	const mostNames = 6
	var names []string
	for _, other := range others[:min(len(others), mostNames)] {
		names = append(names, console.Line(clip(other.agent, 40)))
	}
	if len(others) > mostNames {
		names = append(names, fmt.Sprintf("and %d more", len(others)-mostNames))
	}
	fmt.Fprintf(os.Stderr, "Other agents (%s) have %s:\n  toolsidecar %s --all-agents%s\n",
		strings.Join(names, ", "), what, command, f.stateFlag())
}

func sumOf(tallies []tally) (sum int) {
	for _, t := range tallies {
		sum += t.count
	}
	return sum
}

// stateFlag returns --state as it was given, with a space before it, for a command to type in the same shell.
func (s *setup) stateFlag() string { return flagText("state", s.state) }

// scopeFlags is like stateFlag, with the flag that picks the list's agents too.
func (f *listFlags) scopeFlags() string {
	switch {
	case f.allAgents:
		return " --all-agents" + f.stateFlag()
	case f.namesAgent():
		return flagText("agent", f.agent) + f.stateFlag()
	}
	return f.stateFlag()
}

func flagText(name string, value nonEmpty) string {
	if value == "" {
		return ""
	}
	return " --" + name + " " + shellWord(string(value))
}

// agentColumn is there only in a list of all agents.
func agentColumn[T any](f *listFlags, agentOf func(T) string) console.Column[T] {
	cell := func(entry T) string {
		if !f.allAgents {
			return ""
		}
		return clip(agentOf(entry), 40)
	}
	return console.Column[T]{Heading: "AGENT", Cell: cell, Sparse: true}
}
