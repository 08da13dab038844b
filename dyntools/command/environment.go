package command

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
)

const (
	helperVariable = "TOOLSIDECAR"
	// channelVariable holds a call's token, a colon and the channel's address.
	channelVariable = "TOOLSIDECAR_CHANNEL"
)

func (c Config) checkEnvironment() error {
	for _, name := range slices.Sorted(maps.Keys(c.Env)) {
		if err := checkVariable(name); err != nil {
			return &ConfigError{"env", err}
		}
		if strings.ContainsRune(c.Env[name], 0) {
			return &ConfigError{"env", fmt.Errorf("the value of %s holds a NUL character", name)}
		}
	}
	for _, name := range c.PassEnv {
		if err := checkVariable(name); err != nil {
			return &ConfigError{"pass_env", err}
		}
	}
	return nil
}

func checkVariable(name string) error {
	before, _, assigns := strings.Cut(name, "=")
	switch {
	case name == "":
		return errors.New("a variable's name is empty")
	case assigns: // what follows may be a secret
		return fmt.Errorf(`a variable's name cannot hold "=", as after %q; values go in the env table`, before)
	case strings.ContainsAny(name, "\x00 \t\r\n$*"):
		return fmt.Errorf("%q is not a variable's name", name)
	case name == helperVariable || name == channelVariable:
		return fmt.Errorf("%s is set for every command, and cannot be changed", name)
	}
	return nil
}

// variables is never nil, which would pass on all of this process's. Of two with
// one name, the later holds.
func (c Config) variables() []string {
	env := []string{}
	for _, name := range append(strings.Fields(inherited), c.PassEnv...) {
		if value, ok := os.LookupEnv(name); ok {
			env = append(env, name+"="+value)
		}
	}
	for name, value := range c.Env {
		env = append(env, name+"="+value)
	}
	return env
}

// environment returns a call's variables.
func (c *command) environment(channel string) []string {
	env := c.variables()
	if c.set.helper != "" {
		env = append(env, helperVariable+"="+c.set.helper)
	}
	return append(env, channelVariable+"="+channel)
}
