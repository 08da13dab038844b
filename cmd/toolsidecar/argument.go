package main

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/toolsidecar/toolsidecar/cmd/toolsidecar/internal/console"
	"github.com/toolsidecar/toolsidecar/dyntools/command"
)

// between is cobra.RangeArgs with a message that shows the command's form.
func between(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		switch flag := slices.IndexFunc(args, looksLikeFlag); {
		case len(args) > most && flag >= 0 && cmd.DisableFlagParsing:
			return fmt.Errorf("unknown flag: %s", args[flag])
		case len(args) < least:
			return fmt.Errorf("an argument is missing: %s", cmd.UseLine())
		case len(args) > most:
			return fmt.Errorf("too many arguments; put quotes around one that has spaces: %s", cmd.UseLine())
		}
		return nil
	}
}

func looksLikeFlag(word string) bool {
	return regexp.MustCompile(`^--?[A-Za-z][\w-]*(=|$)`).MatchString(word)
}

// flagWords returns how many of the first words make one of the command's own
// flags, with its value. It is 0 for anything else, dash or not.
func flagWords(flags *pflag.FlagSet, words []string) int {
	spelling, dashed := strings.CutPrefix(words[0], "--")
	spelling, _, joined := strings.Cut(spelling, "=")
	switch flag := flags.Lookup(spelling); {
	case words[0] == "-h" || dashed && spelling == "help":
		if command.Inside() { // a script would take the help, and its exit, for an answer
			return 0
		}
		return 1
	case !dashed || flag == nil:
		return 0
	case joined || flag.NoOptDefVal != "":
		return 1
	}
	return min(2, len(words))
}

// takeForeignWords makes cmd run with all the words that are not its own flags,
// where cobra would refuse those that start with a dash. Its flags end at "--"
// and, unless they may be mixed, at the first other word.
func takeForeignWords(cmd *cobra.Command, mixed bool, run func(words []string) error) {
	cmd.DisableFlagParsing = true
	cmd.RunE = func(cmd *cobra.Command, words []string) error {
		own, foreign := splitWords(cmd.Flags(), words, mixed)
		if err := cmd.Flags().Parse(own); err != nil {
			return usageError{err}
		}
		if help, _ := cmd.Flags().GetBool("help"); help {
			return cmd.Help()
		}
		return run(foreign)
	}
}

func splitWords(flags *pflag.FlagSet, words []string, mixed bool) (own, foreign []string) {
	for len(words) > 0 {
		switch n := flagWords(flags, words); {
		case n > 0:
			own, words = append(own, words[:n]...), words[n:]
		case words[0] == "--":
			return own, append(foreign, words[1:]...)
		case !mixed:
			return own, words
		default:
			foreign, words = append(foreign, words[0]), words[1:]
		}
	}
	return own, foreign
}

// shellWord spells a word of a command line that is shown to a person.
func shellWord(word string) string {
	if plain, _ := regexp.MatchString(`^[\w./:-]+$`, word); plain {
		return word
	}
	return console.Line("'" + strings.ReplaceAll(word, "'", `'\''`) + "'")
}
