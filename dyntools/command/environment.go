package command

import (
	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/dyntools/internal/launch"
)

func (c Config) checkEnvironment() error {
	if err := launch.CheckValues(c.Env); err != nil {
		return &dyntools.ConfigError{Key: "env", Err: err}
	}
	if err := launch.CheckNames(c.PassEnv); err != nil {
		return &dyntools.ConfigError{Key: "pass_env", Err: err}
	}
	return nil
}

// environment returns a call's variables.
func (c *command) environment(located location, channel string) []string {
	env := append(launch.Variables(c.Env, c.PassEnv), located.variables...)
	if c.set.helper != "" {
		env = append(env, launch.HelperVariable+"="+c.set.helper)
	}
	return append(env, launch.ChannelVariable+"="+channel)
}
