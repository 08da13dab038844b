package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// singleValue is the value of a flag that may be given only once. Without it, pflag
// silently keeps the last of several values.
type singleValue struct {
	pflag.Value
	first *string
}

func (v *singleValue) Set(value string) error {
	if v.first != nil {
		return fmt.Errorf("it may be given only once, and is already %q", *v.first)
	}
	v.first = &value
	return v.Value.Set(value)
}

// refuseRepeats makes it an error to repeat a flag that holds one value, in a
// command and in all below it.
func refuseRepeats(cmd *cobra.Command) {
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		_, isList := flag.Value.(pflag.SliceValue)
		isSwitch := flag.NoOptDefVal != ""
		if !isList && !isSwitch {
			flag.Value = &singleValue{Value: flag.Value}
		}
	})
	for _, child := range cmd.Commands() {
		refuseRepeats(child)
	}
}

// isCompletionRequest reports whether a shell is asking for completions. Cobra then
// parses the flags twice, which would look like a repeat of each.
func isCompletionRequest(args []string) bool {
	return len(args) > 0 && (args[0] == cobra.ShellCompRequestCmd || args[0] == cobra.ShellCompNoDescRequestCmd)
}

// nonEmpty is the value of a flag that refuses an empty string, so that an unset
// shell variable does not silently select the default.
type nonEmpty string

func (n *nonEmpty) String() string { return string(*n) }
func (*nonEmpty) Type() string     { return "string" }

func (n *nonEmpty) Set(value string) error {
	*n = nonEmpty(value)
	if value == "" {
		return errors.New("it must not be empty")
	}
	return nil
}
