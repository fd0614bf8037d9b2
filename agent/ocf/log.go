package ocf

import (
	"fmt"
	"io"
	"log/syslog"
	"os"
	"strings"
	"time"
)

// Log writes where the shell agents do: to syslog and the cluster's log file as Pacemaker
// configures them, and to standard error when it configures neither.
type Log struct {
	env    Environment
	agent  string
	stderr io.Writer
}

// NewLog returns the log of one agent.
func NewLog(env Environment, agent string, stderr io.Writer) Log { return Log{env, agent, stderr} }

// logPatience keeps a stuck journal or disk from failing an action.
const logPatience = 200 * time.Millisecond

// Warn writes one line.
func (l Log) Warn(message string) {
	message = oneLine(message, l.env.reasonPrefix())
	tag := fmt.Sprintf("%s(%s)", l.agent, oneLine(l.env("OCF_RESOURCE_INSTANCE"), l.env.reasonPrefix()))
	facility, file := l.env("HA_LOGFACILITY"), l.env("HA_LOGFILE")
	toSyslog := facility != "" && facility != "none"
	if !toSyslog && file == "" {
		fmt.Fprintf(l.stderr, "%s: %s\n", tag, message)
		return
	}
	written := make(chan struct{})
	go func() {
		defer close(written)
		if toSyslog {
			writeSyslog(facility, tag, message)
		}
		if file != "" {
			appendLine(file, tag, message)
		}
	}()
	select {
	case <-written:
	case <-time.After(logPatience):
	}
}

func writeSyslog(facility, tag, message string) {
	priority := syslog.LOG_DAEMON
	switch digit := strings.TrimPrefix(facility, "local"); {
	case facility == "user":
		priority = syslog.LOG_USER
	case len(digit) == 1 && "0" <= digit && digit <= "7":
		priority = syslog.LOG_LOCAL0 + syslog.Priority(digit[0]-'0')*(syslog.LOG_LOCAL1-syslog.LOG_LOCAL0)
	}
	if writer, err := syslog.New(priority, tag); err == nil {
		defer writer.Close()
		_ = writer.Warning(message) // there is nowhere left to report it
	}
}

// appendLine never creates the file: its owner and mode are Pacemaker's to choose.
func appendLine(path, tag, message string) {
	if file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0); err == nil {
		defer file.Close()
		fmt.Fprintf(file, "%s %s[%d]: WARNING: %s\n", time.Now().Format(time.Stamp), tag, os.Getpid(), message)
	}
}
