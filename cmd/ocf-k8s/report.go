package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"ocf-k8s/internal/screen"
)

// The exit statuses of the commands that report, after 0 for all well.
const (
	foundFaults   = 1
	couldNotCheck = 2
)

// output is the --output flag.
type output string

const (
	asText output = "text"
	asJSON output = "json"
)

func (o *output) Set(text string) error {
	if *o = output(text); *o != asText && *o != asJSON {
		return errors.New("want text or json")
	}
	return nil
}

func (o *output) String() string { return string(*o) }
func (*output) Type() string     { return "text|json" }

type report interface{ Draw(*screen.Screen) }

// reporting makes cmd print what gather returns, if anything. Any error that does not carry its own
// status, a mistyped flag included, is couldNotCheck, so that scripts never take it for a finding.
func reporting(cmd *cobra.Command, gather func(*cobra.Command) (report, error)) *cobra.Command {
	format := asText
	cmd.Flags().VarP(&format, "output", "o", "what to print")
	_ = cmd.RegisterFlagCompletionFunc("output", cobra.FixedCompletions([]string{"text", "json"}, cobra.ShellCompDirectiveNoFileComp))
	cmd.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error { return unchecked(flagError(cmd, err)) })
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if len(args) > 0 {
			return unchecked(fmt.Errorf("%s takes no arguments", cmd.Name()))
		}
		return nil
	}
	cmd.ValidArgsFunction = cobra.NoFileCompletions
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		gathered, err := gather(cmd)
		if gathered != nil {
			if err := format.print(cmd.OutOrStdout(), gathered); err != nil {
				return unchecked(err)
			}
		}
		return unchecked(err)
	}
	return cmd
}

func unchecked(err error) error {
	if _, hasStatus := errors.AsType[exitError](err); err == nil || hasStatus {
		return err
	}
	return exitError{couldNotCheck, err}
}

func (o *output) print(out io.Writer, r report) error {
	if *o == asJSON {
		encoder := json.NewEncoder(out)
		encoder.SetEscapeHTML(false)
		encoder.SetIndent("", "  ")
		return encoder.Encode(r)
	}
	s := screen.Screen{Colour: isTerminal(os.Stdout) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"}
	r.Draw(&s)
	_, err := s.WriteTo(out)
	return err
}

func isTerminal(file *os.File) bool {
	_, err := unix.IoctlGetTermios(int(file.Fd()), unix.TCGETS)
	return err == nil
}

// lineWriter is for progress, which goes on when nobody reads it.
func lineWriter(out io.Writer) func(string) {
	return func(line string) { fmt.Fprintln(out, line) }
}
