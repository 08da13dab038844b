package config

import (
	"errors"
	"fmt"
	"slices"
)

// verdict is what a config's [ScriptCheck] said of a script when a job began. A worker has no check of
// its own, and goes by these.
type verdict struct {
	Path []byte
	// Hash is the content that was allowed, or nil if any is.
	Hash *string
	// Refusal is not empty if the script was refused.
	Refusal string
}

// verdictsFor returns the verdicts on all that the worker of a tool may run for a call in a folder. It fails
// if one of the tool's own scripts is refused. The others may never be needed.
func (c *Config) verdictsFor(tool, cwd string) ([]verdict, error) {
	table := c.root.member("tools").member(tool)
	verdicts := c.verdictsOn(cwd, c.usesOf(table))
	for _, v := range verdicts {
		if v.Refusal != "" {
			return nil, errors.New(v.Refusal)
		}
	}
	user := c.usersConfig()
	verdicts = append(verdicts, user.verdictsOn(cwd, user.usesOfConnection(connectionOf(table)))...)
	for _, target := range user.root.member("notify").all() {
		verdicts = append(verdicts, user.verdictsOn(cwd, user.usesOf(target))...)
	}
	return verdicts, nil
}

func (c *Config) verdictsOn(cwd string, uses []scriptUse) (verdicts []verdict) {
	for _, use := range uses {
		found, _ := use.find(cwd)
		for _, path := range found {
			hash, err := c.judgeScript(path)
			v := verdict{Path: []byte(path), Hash: hash}
			if err != nil {
				v.Refusal = err.Error()
			}
			verdicts = append(verdicts, v)
		}
	}
	return verdicts
}

// replayVerdicts returns the check of a worker. If the sidecar's check cared for any script's content, one
// that has turned up since is refused too.
func replayVerdicts(verdicts []verdict) ScriptCheck {
	strict := slices.ContainsFunc(verdicts, func(v verdict) bool { return v.Hash != nil })
	return func(path string, hash func() string) error {
		i := slices.IndexFunc(verdicts, func(v verdict) bool { return string(v.Path) == path })
		switch {
		case i >= 0 && verdicts[i].Refusal != "":
			return errors.New(verdicts[i].Refusal)
		case i < 0 && strict, i >= 0 && verdicts[i].Hash != nil && *verdicts[i].Hash != hash():
			return fmt.Errorf("the script %s has changed since the job began", path)
		}
		return nil
	}
}
