//go:build lab

package scenarios

import (
	"encoding/json"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"ocf-k8s/lab"
)

// timeCommands runs each command by turns, and prints the median nanoseconds and the peak kilobytes of each.
// A command is a list of programs to run one after the other. The peak is at least this script's own.
const timeCommands = `
import json, os, sys, time
commands = json.load(sys.stdin)
times, peaks = [[] for _ in commands], [0 for _ in commands]
quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
def split(words):
    first = next(i for i, word in enumerate(words) if word.startswith("/"))
    return words[first:], dict(word.split("=", 1) for word in words[:first])
commands = [[split(words) for words in command] for command in commands]
for _ in range(300):
    for i, command in enumerate(commands):
        began = time.perf_counter_ns()
        for argv, environment in command:
            _, status, usage = os.wait4(os.posix_spawn(argv[0], argv, environment, file_actions=quiet), 0)
            assert status == 0, argv
            peaks[i] = max(peaks[i], usage.ru_maxrss)
        times[i].append(time.perf_counter_ns() - began)
print(json.dumps([{"Median": sorted(t)[len(t) // 2], "PeakKB": p} for t, p in zip(times, peaks)]))
`

type commandCost struct {
	Median time.Duration
	PeakKB float64
}

func costOf(b *testing.B, n *lab.Node, ours []string, peer ...[]string) (commandCost, commandCost) {
	input, err := json.Marshal([][][]string{{ours}, peer})
	require.NoError(b, err)
	var costs []commandCost
	require.NoError(b, json.Unmarshal([]byte(n.Run("python3 -IS -c %s <<<%s", lab.Quote(timeCommands), lab.Quote(string(input)))), &costs))
	return costs[0], costs[1]
}

func BenchmarkMonitor(b *testing.B) {
	c := lab.Boot(b, lab.Options{Nodes: 1, Kubernetes: true})
	n := c.Nodes[0]
	isActive := func(unit string) []string { return []string{"/bin/systemctl", "is-active", unit} }

	n.WriteUnit("a.service", lab.Sleeper)
	plain := n.Agent("systemd", "a", "unit=a")
	plain.Expect("start", lab.Success)
	ours, peer := costOf(b, n, plain.Argv("monitor"), isActive("a.service"))
	lab.Compare(b, "One monitor, state only", ours.Median, "systemctl is-active", peer.Median, 1)
	lab.Limit(b, "Peak memory of one monitor, state only", lab.Megabytes(ours.PeakKB/1024), 20)

	api := n.Agent("systemd", "api", "unit="+lab.APIServer)
	api.Expect("start", lab.Success)
	c.AwaitServing()
	curl := []string{
		"/usr/bin/curl", "--silent", "--fail", "--cacert", lab.PKIDir + "ca.crt", "--cert", lab.PKIDir + "client.crt",
		"--key", lab.PKIDir + "client.key", "https://127.0.0.1:6443/livez",
	}
	probes := func() string {
		return n.Run(`kubectl get --raw /metrics | awk '/^apiserver_request_total.*subresource="\/livez/ { sum += $NF } END { print sum+0 }'`)
	}
	before := probes()
	api.Expect("monitor", lab.Success)
	require.NotEqual(b, before, probes(), "the monitor did not ask the API server")
	ours, peer = costOf(b, n, api.Argv("monitor"), isActive(lab.APIServer), curl)
	lab.Compare(b, "One monitor with a TLS health check", ours.Median, "systemctl is-active and curl", peer.Median, 2)
	lab.Limit(b, "Peak memory of one monitor with a TLS health check", lab.Megabytes(ours.PeakKB/1024), 20)
}

// A class is one way for Pacemaker to run a unit. It returns a primitive with a monitor every second.
type class func(unit string) string

const everySecond = `<operations><op id="%[1]s-monitor" name="monitor" interval="1s" timeout="20s"/></operations></primitive>`

func underAgent(unit string) string {
	return fmt.Sprintf(`<primitive id="%[1]s" class="ocf" provider="k8s" type="systemd"><instance_attributes id="%[1]s-parameters">`+
		`<nvpair id="%[1]s-unit" name="unit" value="%[1]s"/></instance_attributes>`+everySecond, unit)
}

func underClass(unit string) string {
	return fmt.Sprintf(`<primitive id="%[1]s" class="systemd" type="%[1]s">`+everySecond, unit)
}

// stamper is a trivial unit that notes when it began.
const stamper = "[Service]\nExecStart=/bin/sh -c 'date +%%s%%N >/run/%N.began; exec sleep infinity'\n"

// manageOnOneNode boots a node with some units, and gives them all to Pacemaker at the time it returns.
func manageOnOneNode(b *testing.B, under class, text string, count int) (*lab.Cluster, time.Time) {
	var resources string
	c := lab.Boot(b, lab.Options{Nodes: 1, BeforeBoot: func(n *lab.Node) {
		n.Write(idleAgentPath, idleAgent)
		require.NoError(b, os.Chmod(n.Path(idleAgentPath), 0o755))
		for number := range count {
			n.WriteUnit(fmt.Sprintf("u%d.service", number), text)
			resources += under(fmt.Sprint("u", number))
		}
	}})
	c.AwaitIdle()
	if count > 1 {
		// Pacemaker runs half as many actions at once until a node first reports its load, 30 s after it starts.
		c.Run("until grep -qi 'throttle mode' /var/log/pacemaker/pacemaker.log; do sleep 0.5; done")
	}
	loaded := time.Now()
	c.Run("cibadmin --replace --scope resources --xml-pipe <<<%s", lab.Quote("<resources>"+resources+"</resources>"))
	return c, loaded
}

func BenchmarkStartAndStop(b *testing.B) {
	measure := func(under class, cycles int) time.Duration {
		c, _ := manageOnOneNode(b, under, lab.Sleeper, 1)
		c.AwaitHealthy()
		var sums []time.Duration
		for range cycles {
			began, sum := time.Now(), time.Duration(0)
			for count, role := range []string{"Stopped", "Started"} {
				c.Run("crm_resource --resource u0 --meta --set-parameter target-role --parameter-value %s; sleep 0.3", role)
				c.AwaitStarted("u0", count)
				c.AwaitIdle()
			}
			for _, o := range c.Operations(began) {
				require.False(b, o.Failed(), o)
				if o.Action != "monitor" {
					require.Positive(b, o.Took, o)
					sum += o.Took
				}
			}
			sums = append(sums, sum)
		}
		return lab.Median(sums)
	}
	lab.Compare(b, "Start plus stop of a trivial unit, as Pacemaker sees it", measure(underAgent, 11), "systemd class", measure(underClass, 3), 50)
}

func BenchmarkRecovery(b *testing.B) {
	const kills = 9
	measure := func(under class) time.Duration {
		c, _ := manageOnOneNode(b, under, stamper, 1)
		n := c.Nodes[0]
		var outages []time.Duration
		for kill := range kills {
			c.AwaitHealthy()
			// The kills are spread evenly over the monitor's interval.
			time.Sleep(time.Second + time.Duration(kill)*time.Second/kills)
			nanoseconds := n.Run(`pid=$(systemctl show --value --property=MainPID u0); rm /run/u0.began
				killed=$(date +%%s%%N); kill -KILL $pid
				until [ -s /run/u0.began ]; do sleep 0.1; done; echo $(($(cat /run/u0.began) - killed))ns`)
			outage, err := time.ParseDuration(nanoseconds)
			require.NoError(b, err)
			outages = append(outages, outage)
		}
		return lab.Median(outages)
	}
	ours := measure(underAgent)
	lab.Limit(b, "A killed service runs again, at the median", ours, time.Second)
	lab.Compare(b, "The same, with a monitor every second on both sides", ours, "systemd class", measure(underClass), lab.NoTarget)
}
