package main

import (
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/spf13/cobra"
)

// timeLimit is a flag that takes bare seconds too, as Pacemaker's tools do.
type timeLimit time.Duration

func (t *timeLimit) Set(text string) error {
	if _, err := strconv.Atoi(text); err == nil {
		text += "s"
	}
	limit, err := time.ParseDuration(text)
	if err != nil || limit <= 0 {
		return errors.New("want a time above zero, such as 90s or 5m")
	}
	*t = timeLimit(limit)
	return nil
}

func (t *timeLimit) String() string { return time.Duration(*t).String() }
func (*timeLimit) Type() string     { return "duration" }

func flagError(cmd *cobra.Command, err error) error {
	return fmt.Errorf("%w; see `%s --help`", err, cmd.CommandPath())
}
