//go:build lab

package scenarios

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"ocf-k8s/lab"
)

// classCIB is a cluster of systemd: primitives, each running on one node.
func classCIB(nodes, resources int) string {
	var out strings.Builder
	each := func(count int, format string) {
		for i := range count {
			fmt.Fprintf(&out, format+"\n", i+1)
		}
	}
	out.WriteString(`<cib validate-with="pacemaker-3.2" crm_feature_set="3.2.0" admin_epoch="0" epoch="1" num_updates="0" have-quorum="1" dc-uuid="1">
<configuration><crm_config><cluster_property_set id="options"><nvpair id="fencing" name="stonith-enabled" value="false"/></cluster_property_set></crm_config><nodes>`)
	each(nodes, `<node id="%d" uname="n%[1]d"/>`)
	out.WriteString("</nodes><resources>")
	each(resources, `<primitive id="u%d" class="systemd" type="u%[1]d">
  <meta_attributes id="u%[1]d-meta"><nvpair id="u%[1]d-sticky" name="resource-stickiness" value="100"/></meta_attributes>
  <operations><op id="u%[1]d-monitor" name="monitor" interval="5s"/><op id="u%[1]d-start" name="start" interval="0" timeout="10s"/></operations>
</primitive>`)
	out.WriteString("</resources><constraints/></configuration><status>")
	// The digests are those of no parameters, and of a timeout of 20 s.
	result := func(id, operation string, interval, call, code int, digest string) {
		key := fmt.Sprintf("1:1:%d:00000000-0000-0000-0000-000000000000", code)
		fmt.Fprintf(&out, `<lrm_rsc_op id="%s" operation="%s" interval="%d" call-id="%d" rc-code="%d" op-status="0" op-digest="%s" `+
			`transition-key="%s" transition-magic="0:%[5]d;%[7]s" crm_feature_set="3.2.0"/>`, id, operation, interval, call, code, digest, key)
	}
	for node := 1; node <= nodes; node++ {
		fmt.Fprintf(&out, `<node_state id="%d" uname="n%[1]d" in_ccm="true" crmd="online" join="member" expected="member"><lrm id="%[1]d"><lrm_resources>`, node)
		for i := 1; i <= resources; i++ {
			id := fmt.Sprint("u", i)
			fmt.Fprintf(&out, `<lrm_resource id="%s" class="systemd" type="%[1]s">`, id)
			if i%nodes+1 == node {
				result(id+"_last_0", "start", 0, 2*i, 0, "f2317cad3d54cec5d7d7aa7d0bf35cf8")
				result(id+"_monitor_5000", "monitor", 5000, 2*i+1, 0, "4811cef7f7f94e3a35a70be7916cb2fd")
			} else {
				result(id+"_last_0", "monitor", 0, 2*i, 7, "f2317cad3d54cec5d7d7aa7d0bf35cf8")
			}
			out.WriteString("</lrm_resource>\n")
		}
		out.WriteString("</lrm_resources></lrm></node_state>")
	}
	return out.String() + "</status></cib>\n"
}

// timeAndPeak gives a command's median time and peak memory.
func timeAndPeak(b *testing.B, n *lab.Node, rounds int, command string) (time.Duration, lab.Megabytes) {
	const measure = `import os, subprocess as s, sys, time
began = time.monotonic()
_, status, usage = os.wait4(s.Popen(sys.argv[1:], stdout=s.DEVNULL, stderr=s.DEVNULL).pid, 0)
print(status, time.monotonic() - began, usage.ru_maxrss)`
	var times []time.Duration
	var peaks []lab.Megabytes
	for range rounds {
		figures := strings.Fields(n.Within(20*time.Minute).Run("python3 -S -c %s env %s", lab.Quote(measure), command))
		require.Equal(b, "0", figures[0], command)
		took, err := time.ParseDuration(figures[1] + "s")
		require.NoError(b, err)
		kilobytes, err := strconv.Atoi(figures[2])
		require.NoError(b, err)
		times, peaks = append(times, took), append(peaks, lab.Megabytes(kilobytes)/1024)
	}
	return lab.Median(times), lab.Median(peaks)
}

func BenchmarkMigrateFile(b *testing.B) {
	n := lab.Lone(b, lab.Bookworm)
	for _, count := range []int{1000, 10_000} {
		n.Write(fmt.Sprintf("/root/%d.xml", count), classCIB(3, count))
		require.Equal(b, strconv.Itoa(count), n.Run(`ocf-k8s migrate --file /root/%d.xml 2>/dev/null | grep -c 'provider="k8s"'`, count))
	}
	peer, _ := timeAndPeak(b, n, 3, "crm_verify --xml-file /root/1000.xml")
	small, smallPeak := timeAndPeak(b, n, 9, "ocf-k8s migrate --file /root/1000.xml")
	large, largePeak := timeAndPeak(b, n, 9, "ocf-k8s migrate --file /root/10000.xml")
	lab.Compare(b, "`migrate --file` on 1,000 resources", small, "`crm_verify`", peer, 1)
	lab.Limit(b, "`migrate --file` on 10,000 resources, against 12 times 1,000", large, 12*small)
	lab.Limit(b, "Its memory, against 12 times that for 1,000", largePeak, 12*smallPeak)
}

// BenchmarkMigrateALargeCluster has Pacemaker's tools read the CIB from a file.
func BenchmarkMigrateALargeCluster(b *testing.B) {
	n := lab.Lone(b, lab.Bookworm)
	n.Write("/root/cib.xml", classCIB(32, 1000))
	const what = " on 32 nodes running 1,000 resources"
	peer, _ := timeAndPeak(b, n, 1, "crm_simulate --quiet --run --xml-file /root/cib.xml")
	file, _ := timeAndPeak(b, n, 3, "ocf-k8s migrate --file /root/cib.xml")
	plan, _ := timeAndPeak(b, n, 1, "CIB_file=/root/cib.xml ocf-k8s migrate --dry-run")
	lab.Compare(b, "`migrate --file`"+what, file, "one `crm_simulate`", peer, lab.NoTarget)
	lab.Compare(b, "`migrate --dry-run`"+what, plan, "one `crm_simulate`", peer, lab.NoTarget)
}
