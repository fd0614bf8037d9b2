package status

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"ocf-k8s/agent/health"
	"ocf-k8s/agent/spec"
	"ocf-k8s/cib"
	"ocf-k8s/internal/screen"
	"ocf-k8s/internal/view"
)

// Past these sizes the screen keeps what matters most, and counts the rest.
const (
	mostColumns   = 7
	mostResources = 15
	mostLines     = 8
)

type cell = screen.Cell

// Draw keeps to about one screen, whatever the size of the cluster.
func (r Report) Draw(s *screen.Screen) {
	r.drawSummary(s)
	rows := [][]cell{r.row("", func(n Node) cell { return cell{Text: n.Name, Tone: screen.Heading} }), r.row("node", nodeCell)}
	if len(r.Nodes) > mostColumns {
		rows = rows[1:]
	}
	resources, hidden := shortlist(r.Resources, mostResources, Resource.rank)
	for _, resource := range resources {
		rows = append(rows, r.row(resource.label(), resource.cell))
	}
	s.Line()
	s.Table(rows)
	drawMore(s, hidden)
	r.drawLocal(s)
	r.drawFailures(s)
	drawList(s, "Problems (`ocf-k8s doctor` gives remedies)", r.Problems, func(problem string) cell { return cell{Text: problem, Tone: screen.Bad} })
}

func (r Report) drawSummary(s *screen.Screen) {
	online := len(slices.DeleteFunc(slices.Clone(r.Nodes), func(n Node) bool { return n.State == Offline || n.State == Unclean }))
	line := []cell{{Text: fmt.Sprintf("%d of %s online, ", online, screen.Count(len(r.Nodes), "node"))}, {Text: "with quorum", Tone: screen.Good}}
	if !r.Quorum {
		line[1] = cell{Text: "NO QUORUM", Tone: screen.Bad}
	}
	if r.Maintenance {
		line = append(line, cell{Text: ", in maintenance", Tone: screen.Notable})
	}
	s.Line(line...)
}

// row has a column for each node or, in a large cluster, names the nodes that have each value.
func (r Report) row(label string, value func(Node) cell) []cell {
	row := []cell{{Text: label}}
	nodes := map[cell][]string{}
	for _, node := range r.Nodes {
		row = append(row, value(node))
		nodes[value(node)] = append(nodes[value(node)], node.Name)
	}
	if len(r.Nodes) <= mostColumns {
		return row
	}
	delete(nodes, absent())
	summary := cell{}
	for i, value := range slices.SortedFunc(maps.Keys(nodes), func(a, b cell) int {
		return cmp.Or(cmp.Compare(len(nodes[b]), len(nodes[a])), cmp.Compare(a.Text, b.Text))
	}) {
		where := view.List(nodes[value])
		if i == 0 && len(nodes[value]) > mostColumns/2 {
			where = screen.Count(len(nodes[value]), "node")
		}
		if summary.Tone != screen.Bad {
			summary.Tone = value.Tone
		}
		if i > 0 {
			summary.Text += "; "
		}
		summary.Text += value.Text + ": " + where
	}
	return []cell{row[0], cmp.Or(summary, absent())}
}

func absent() cell { return cell{Text: "-"} }

func nodeCell(node Node) cell {
	value := cell{Text: string(node.State), Tone: screen.Good}
	switch {
	case node.State == Offline, node.State == Unclean:
		value.Tone = screen.Bad
	case node.State != Online, node.Drained:
		value.Tone = screen.Notable
	}
	if node.Drained {
		value.Text += ", drained"
	}
	return value
}

func (r Resource) label() string {
	label := r.ID
	if r.Address != "" {
		label = "VIP " + r.Address
	}
	switch {
	case r.Disabled:
		label += " (disabled)"
	case !r.Managed:
		label += " (unmanaged)"
	}
	return label
}

func (r Resource) cell(node Node) cell {
	state, active := r.States[node.Name]
	switch {
	case !active:
		return absent()
	case state != cib.Started:
		return stateCell(state)
	case r.Address != "":
		return cell{Text: "holder", Tone: screen.Good}
	case r.Attribute != "":
		readiness := node.Readiness[r.Attribute]
		tones := map[spec.Readiness]screen.Tone{spec.IsReady: screen.Good, spec.Doubtful: screen.Notable, spec.Unready: screen.Bad}
		return cell{Text: string(readiness), Tone: tones[readiness]}
	}
	return stateCell(state)
}

func stateCell(state cib.State) cell {
	tones := map[cib.State]screen.Tone{cib.Started: screen.Good, cib.Starting: screen.Notable, cib.Stopping: screen.Notable, cib.Failed: screen.Bad}
	return cell{Text: string(state), Tone: tones[state]}
}

func (r Resource) rank() int {
	switch {
	case r.Attribute != "", r.Address != "":
		return 1
	case r.Down:
		return 0
	}
	return 2
}

func (r Service) rank() int {
	switch {
	case r.Disagrees, r.Detail != "":
		return 0
	case r.Health != "":
		return 1
	}
	return 2
}

func (r Report) drawLocal(s *screen.Screen) {
	if len(r.Local) == 0 {
		return
	}
	var heading []cell
	for _, title := range []string{"This node, " + r.Node, "Pacemaker", "systemd", "health"} {
		heading = append(heading, cell{Text: title, Tone: screen.Heading})
	}
	rows := [][]cell{heading}
	services, hidden := shortlist(r.Local, mostLines, Service.rank)
	for _, service := range services {
		belief := stateCell(service.Pacemaker)
		if service.Pacemaker == "" {
			belief = cell{Text: "not managed"}
		}
		rows = append(rows, []cell{{Text: service.Name}, belief, cmp.Or(cell{Text: service.Systemd}, absent()), service.healthCell()})
	}
	s.Line()
	s.Table(rows)
	drawMore(s, hidden)
}

func (r Service) healthCell() cell {
	value := cell{Text: r.Detail, Tone: screen.Bad}
	switch r.Health {
	case "":
		value = absent()
	case health.Pass:
		value = cell{Text: "ok", Tone: screen.Good}
	case health.Unusable:
		value = cell{Text: "unknown: " + r.Detail, Tone: screen.Notable}
	default:
	}
	if r.Disagrees {
		value = cell{Text: value.Text + "  <- these disagree", Tone: screen.Bad}
	}
	return value
}

func (r Report) drawFailures(s *screen.Screen) {
	drawList(s, "Failures", r.Failures, func(f Failure) cell {
		line := fmt.Sprintf("%s ago on %s, %s of %s: %s", f.age(), f.Node, f.Action, f.Resource, f.Reason)
		if f.Recovered {
			return cell{Text: line + " (recovered)", Tone: screen.Notable}
		}
		return cell{Text: line, Tone: screen.Bad}
	})
}

func (f Failure) age() string {
	const day = 24 * 60 * 60
	if f.AgeSeconds >= 2*day {
		return screen.Count(f.AgeSeconds/day, "day")
	}
	return (time.Duration(f.AgeSeconds) * time.Second).String()
}

func drawList[Item any](s *screen.Screen, title string, items []Item, line func(Item) cell) {
	if len(items) == 0 {
		return
	}
	s.Line()
	s.Printf(screen.Heading, "%s", title)
	for _, item := range items[:min(len(items), mostLines)] {
		s.Line(cell{Text: "  "}, line(item))
	}
	drawMore(s, len(items)-mostLines)
}

func drawMore(s *screen.Screen, hidden int) {
	if hidden > 0 {
		s.Printf(screen.Plain, "  and %d more; --output json lists them all", hidden)
	}
}

// shortlist keeps a short list as it is, and of a long one the items of lowest rank.
func shortlist[Item any](items []Item, most int, rank func(Item) int) (shown []Item, hidden int) {
	if len(items) <= most {
		return items, 0
	}
	return slices.SortedStableFunc(slices.Values(items), func(a, b Item) int { return rank(a) - rank(b) })[:most], len(items) - most
}
