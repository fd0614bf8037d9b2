// Package manual writes the manual pages and the reference from the command tree and the agents'
// tables. Only tests import it, so it costs the binary nothing.
package manual

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"ocf-k8s/agent/spec"
)

// format is a markup language. Every method takes plain text.
type format interface {
	heading(text string)
	subheading(text string)
	paragraph(text string)
	literal(text string)
	definitions(termTitle string, list []definition)
}

type definition struct{ term, meaning string }

const notice = "Generated from the program by `make docs`. Do not edit."

// Files returns the text of each generated file by its path in the source tree.
func Files(root *cobra.Command) map[string]string {
	files := map[string]string{}
	reference := newMarkdown("Commands and parameters")
	reference.heading("Commands")
	writeCommands(reference, root)

	var agentPages []string
	for _, agent := range []spec.Agent{spec.Systemd(), spec.Ready()} {
		name := "ocf_" + spec.Provider + "_" + agent.Name
		agentPages = append(agentPages, name+"(7)")
		page := newRoff(name, 7, agent.Short)
		page.heading("Description")
		writeAgent(page, agent)
		page.heading("See also")
		page.paragraph(root.Name() + "(8)")
		files["packaging/man/"+name+".7"] = page.String()

		reference.heading("ocf:" + spec.Provider + ":" + agent.Name)
		writeAgent(reference, agent)
	}

	page := newRoff(root.Name(), 8, root.Short)
	page.heading("Synopsis")
	page.literal(root.Name() + " COMMAND [flags]")
	page.heading("Commands")
	writeCommands(page, root)
	page.heading("See also")
	page.paragraph(strings.Join(agentPages, ", "))
	files["packaging/man/"+root.Name()+".8"] = page.String()
	files["docs/reference.md"] = reference.String()
	return files
}

func writeCommands(out format, root *cobra.Command) {
	for _, cmd := range root.Commands() {
		if !cmd.IsAvailableCommand() {
			continue
		}
		out.subheading(cmd.CommandPath())
		out.literal(cmd.UseLine())
		if cmd.Long == "" {
			out.paragraph(cmd.Short + ".")
		} else {
			writeProse(out, cmd.Long)
		}
		if flags := flagsOf(cmd); len(flags) > 0 {
			out.definitions("Flag", flags)
		}
		out.paragraph("Example:")
		out.literal(unindent(cmd.Example))
	}
}

// writeProse reads help text, where a blank line ends a paragraph and an indented one is literal.
func writeProse(out format, text string) {
	for block := range strings.SplitSeq(strings.Trim(text, "\n"), "\n\n") {
		if strings.Contains("\n"+block, "\n  ") {
			out.literal(unindent(block))
		} else {
			out.paragraph(strings.Join(strings.Fields(block), " "))
		}
	}
}

func unindent(text string) string {
	if !strings.HasPrefix(text, "  ") {
		return text
	}
	return strings.ReplaceAll(text[2:], "\n  ", "\n")
}

func flagsOf(cmd *cobra.Command) []definition {
	var list []definition
	cmd.NonInheritedFlags().VisitAll(func(flag *pflag.Flag) {
		if flag.Hidden {
			return
		}
		value, meaning := pflag.UnquoteUsage(flag)
		term := strings.TrimSpace("--" + flag.Name + " " + value)
		if flag.Shorthand != "" {
			term = "-" + flag.Shorthand + ", " + term
		}
		switch flag.DefValue {
		case "", "false", "[]", "0", "0s":
		default:
			meaning += " (default " + flag.DefValue + ")"
		}
		list = append(list, definition{term, meaning})
	})
	return list
}

func writeAgent(out format, agent spec.Agent) {
	out.paragraph(agent.Long)

	var params, actions []definition
	for _, param := range agent.Params {
		meaning := param.Long
		if param.Required {
			meaning += " Required."
		}
		if param.Default != "" {
			meaning += fmt.Sprintf(" Default: %q.", param.Default)
		}
		if param.Identity {
			meaning += " Editing it restarts the resource."
		}
		params = append(params, definition{string(param.Name), meaning})
	}
	for _, action := range agent.Actions {
		meaning := fmt.Sprintf("Advised timeout %s", action.Timeout)
		if action.Interval > 0 {
			meaning += fmt.Sprintf(", interval %s", action.Interval)
		}
		actions = append(actions, definition{string(action.Name), meaning + "."})
	}
	out.subheading("Parameters")
	out.definitions("Parameter", params)
	out.subheading("Actions")
	out.definitions("Action", actions)
}
