package ocf

import (
	"io"
	"strconv"
	"time"

	"github.com/beevik/etree"

	"ocf-k8s/agent/spec"
)

// writeMetaData keeps to OCF 1.0, the one version whose reload suits every Pacemaker from 2.0.3 on
// and which ocf-tester's DTD accepts.
func writeMetaData(out io.Writer, agent spec.Agent, version string) error {
	document := etree.NewDocument()
	document.CreateProcInst("xml", `version="1.0"`)
	document.CreateDirective(`DOCTYPE resource-agent SYSTEM "ra-api-1.dtd"`)
	root := document.CreateElement("resource-agent")
	root.CreateAttr("name", agent.Name)
	root.CreateAttr("version", version)
	root.CreateElement("version").SetText("1.0")
	describe(root, agent.Long, agent.Short)

	parameters := root.CreateElement("parameters")
	for _, param := range agent.Params {
		element := parameters.CreateElement("parameter")
		element.CreateAttr("name", string(param.Name))
		element.CreateAttr("unique", flag(param.Identity))
		element.CreateAttr("required", flag(param.Required))
		describe(element, param.Long, param.Short)
		content := element.CreateElement("content")
		content.CreateAttr("type", "string")
		if param.Default != "" {
			content.CreateAttr("default", param.Default)
		}
	}

	actions := root.CreateElement("actions")
	for _, action := range agent.Actions {
		element := actions.CreateElement("action")
		element.CreateAttr("name", string(action.Name))
		element.CreateAttr("timeout", seconds(action.Timeout))
		if action.Interval != 0 {
			element.CreateAttr("interval", seconds(action.Interval))
		}
	}
	document.Indent(2)
	_, err := document.WriteTo(out)
	return err
}

func describe(element *etree.Element, long, short string) {
	for _, description := range [][2]string{{"longdesc", long}, {"shortdesc", short}} {
		child := element.CreateElement(description[0])
		child.CreateAttr("lang", "en")
		child.SetText(description[1])
	}
}

func flag(set bool) string {
	if set {
		return "1"
	}
	return "0"
}

func seconds(d time.Duration) string { return strconv.Itoa(int(d.Seconds())) + "s" }
