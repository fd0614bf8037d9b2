package cib

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/beevik/etree"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"ocf-k8s/agent/spec"
)

func convert(t testing.TB, c *CIB, direction Direction, names ...string) Conversion {
	t.Helper()
	conversion, err := c.Convert(direction, names)
	require.NoError(t, err)
	return conversion
}

func TestConvertChangesOnlyTheAgent(t *testing.T) {
	want := strings.NewReplacer(
		`class="systemd" type="nginx" description`, `class="ocf" provider="k8s" type="systemd" description`,
		"</operations>\n", `</operations>
          <instance_attributes id="web-params">
            <nvpair id="web-params-unit" name="unit" value="nginx"/>
          </instance_attributes>
`).Replace(sampleText(t))
	for _, name := range []string{"web", "web-clone", "nginx", "nginx.service"} {
		assert.Equal(t, want, string(convert(t, mustParse(t, sampleText(t)), ToAgent, name).Result.Bytes()), name)
	}
}

func TestConvertTakesFragments(t *testing.T) {
	const primitive = `<primitive id="a" class="systemd" type="a"/>`
	for _, text := range []string{primitive, "<resources>" + primitive + "</resources>", `<group id="g">` + primitive + "</group>"} {
		result := convert(t, mustParse(t, text), ToAgent).Result
		assert.Equal(t, SystemdAgent(), result.Resource("a").Agent)
		assert.Equal(t, text, string(convert(t, result, ToClass).Result.Bytes()))
	}
}

func TestConvertRefusesAWrongName(t *testing.T) {
	c := mustParse(t, sampleText(t))
	_, err := c.Convert(ToAgent, []string{"wbe"})
	assert.ErrorContains(t, err, `no resource or unit "wbe"`)
	_, err = c.Convert(ToAgent, []string{"vip"})
	assert.ErrorContains(t, err, "vip is neither")
}

func TestConvertRaisesShortTimeoutsAndNobodyElses(t *testing.T) {
	c := configured(t, `
<primitive id="other" class="lsb" type="x"><operations id="ops"><op id="o" name="start" interval="0" timeout="5s"/></operations></primitive>
<primitive id="a" class="systemd" type="a"><operations id-ref="ops"/></primitive>`,
		`<op_defaults><meta_attributes id="d"><nvpair id="t" name="timeout" value="15"/></meta_attributes></op_defaults>`)
	conversion := convert(t, c, ToAgent)
	const s = time.Second
	assert.Equal(t, []Converted{{"a", "a", []Raised{{"start", 5 * s, 20 * s}, {"stop", 15 * s, 20 * s}}}}, conversion.Converted)
	assert.Equal(t, 20*s, conversion.Result.Resource("a").Timeout(spec.Start))
	assert.Equal(t, 5*s, conversion.Result.Resource("other").Timeout(spec.Start))
}

func TestConvertLeavesWhatIsUnsafe(t *testing.T) {
	const plain = `<primitive id="a" class="systemd" type="a"/>`
	with := func(inner string) string {
		return `<primitive id="a" class="systemd" type="a">` + inner + `</primitive>`
	}
	set := func(tag, name, value string) string {
		return fmt.Sprintf(`<%s_attributes id="s"><nvpair id="p" name="%s" value="%s"/></%[1]s_attributes>`, tag, name, value)
	}
	for reason, resources := range map[string]string{
		"inside bundle b":       `<bundle id="b">` + plain + `</bundle>`,
		"promotable":            `<master id="m">` + plain + `</master>`,
		"instances that differ": `<clone id="c">` + plain + set("meta", "globally-unique", "true") + `</clone>`,
		"guest node":            with(set("meta", "remote-node", "guest")),
		"start operation":       with(`<operations><op id="o" name="start" interval="0">` + set("instance", "x", "1") + `</op></operations>`),
		"another unit":          with(set("instance", "unit", "b")),
		"bad health_url":        with(set("instance", "health_url", "nonsense")),
		"is a template":         `<primitive id="a" class="systemd" type="getty@"/>`,
		"also serves b":         `<template id="t" class="systemd" type="x"/><primitive id="a" template="t"/><primitive id="b" template="t"/>`,
		"those of b": with(`<operations id="ops"><op id="o" name="stop" interval="0" timeout="1"/></operations>`) +
			`<primitive id="b" class="lsb" type="b"><operations id-ref="ops"/></primitive>`,
	} {
		c := configured(t, resources, "")
		conversion := convert(t, c, ToAgent, "a")
		require.NotEmpty(t, conversion.Left, reason)
		assert.Contains(t, conversion.Left[0].Reason, reason)
		assert.Equal(t, c.Bytes(), conversion.Result.Bytes(), reason)
	}
}

func TestConvertMindsDefaultsThatDependOnARule(t *testing.T) {
	const short = `<meta_attributes id="short"><nvpair id="s" name="timeout" value="15s"/></meta_attributes>`
	for _, test := range []struct{ other, expressions, reason string }{
		{"", `<rsc_expression id="e" class="systemd"/>`, "only one of the two agents"},
		{"", `<rsc_expression id="e" class="ocf"/>`, "only one of the two agents"},
		{"", `<rsc_expression id="e" class="systemd"/><rsc_expression id="f" provider="k8s"/>`, ""},
		{"", `<rsc_expression id="e" type="IPaddr2"/>`, ""},
		{"", `<op_expression id="e" name="stop"/>`, ""},
		{short, `<op_expression id="e" name="stop"/>`, "depends on a rule"},
	} {
		conversion := convert(t, configured(t, `<primitive id="a" class="systemd" type="a"/>`, `<op_defaults>`+test.other+
			`<meta_attributes id="d"><rule id="r" boolean-op="or">`+test.expressions+`</rule><nvpair id="l" name="timeout" value="300s"/></meta_attributes></op_defaults>`), ToAgent)
		if test.reason == "" {
			assert.Equal(t, []Converted{{ID: "a", Unit: "a"}}, conversion.Converted, test)
		} else if assert.Len(t, conversion.Left, 1, test) {
			assert.Contains(t, conversion.Left[0].Reason, test.reason)
		}
	}
}

func TestRevertLeavesATemplateOfSeveralUnits(t *testing.T) {
	user := `<primitive id="%s" template="t"><instance_attributes id="%[1]s-s"><nvpair id="%[1]s-p" name="unit" value="%[1]s"/></instance_attributes></primitive>`
	c := configured(t, `<template id="t" class="ocf" provider="k8s" type="systemd"/>`+fmt.Sprintf(user, "a")+fmt.Sprintf(user, "b"), "")
	conversion := convert(t, c, ToClass)
	assert.Empty(t, conversion.Converted)
	assert.Len(t, conversion.Left, 3)
}

// randomCIB mixes every shape of resource. Only an odd seed gives timeouts that are too short.
func randomCIB(seed uint64) []byte {
	random := rand.New(rand.NewPCG(seed, 0))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	count := 0
	// Some of these ids are the ones that a conversion would like to use.
	id := func() string { count++; return fmt.Sprintf("r%d", count) }
	var templates, sets, lists []string
	refer := func(format string, ids []string) string {
		if len(ids) == 0 {
			return ""
		}
		return fmt.Sprintf(format, pick(ids...))
	}
	body := func(owner string) (text string) {
		text = pick("", "<!-- note -->", refer(`<instance_attributes id-ref="%s"/>`, sets))
		if random.IntN(2) == 0 {
			sets = append(sets, owner+"-params")
			text += fmt.Sprintf(`<instance_attributes id="%s-params"><nvpair id="%[1]s-params-unit" name="x" value="a&amp;&lt;&quot;"/></instance_attributes>`, owner)
		}
		if random.IntN(2) == 0 {
			return text + pick("", refer(`<operations id-ref="%s"/>`, lists))
		}
		lists = append(lists, id())
		return text + fmt.Sprintf(`<operations id="%s"><op id="%s" name="%s" interval="0" timeout="%s"/></operations>`,
			lists[len(lists)-1], id(), pick("start", "stop", "monitor"), pick("20s", "2min", []string{"30", "3s"}[seed%2]))
	}
	agent := func() string {
		return pick(`class="systemd" type="a"`, `type="b@x.timer" class="systemd"`, `class="lsb" type="c"`, `class="ocf" provider="heartbeat" type="Dummy"`)
	}
	primitive := func() string {
		owner, source := id(), pick(agent(), agent(), refer(`template="%s"`, templates))
		if source == "" {
			source = agent()
		}
		return fmt.Sprintf(`<primitive id="%s" %s>%s</primitive>`, owner, source, body(owner))
	}
	resources := ""
	for range 1 + random.IntN(12) {
		switch shape := pick("primitive", "template", "group", "clone", "cloned group", "bundle"); shape {
		case "primitive":
			resources += primitive()
		case "template":
			owner := id()
			resources += fmt.Sprintf(`<template id="%s" %s>%s</template>`, owner, agent(), body(owner))
			templates = append(templates, owner)
		case "group":
			resources += fmt.Sprintf(`<group id="%s">%s%s</group>`, id(), primitive(), primitive())
		case "cloned group":
			resources += fmt.Sprintf(`<clone id="%s"><group id="%s">%s%s</group></clone>`, id(), id(), primitive(), primitive())
		default:
			resources += fmt.Sprintf(`<%s id="%s" future="kept">%s</%[1]s>`, shape, id(), primitive())
		}
	}
	doc := etree.NewDocument()
	_ = doc.ReadFromString(`<cib><configuration><resources>` + resources + `</resources><constraints/></configuration>` +
		`<status><lrm_resource id="r1" class="systemd" type="a"/></status></cib>`)
	if indent := random.IntN(4); indent > 0 {
		doc.Indent(indent)
	}
	return printed(doc)
}

func TestConvertProperties(t *testing.T) {
	converted := 0
	for seed := range uint64(1000) {
		c := mustParse(t, string(randomCIB(seed)))
		there := convert(t, c, ToAgent)
		back := convert(t, there.Result, ToClass)
		converted += len(there.Converted)

		again := convert(t, there.Result, ToAgent)
		require.Empty(t, again.Converted, "seed %d", seed)
		require.Equal(t, string(there.Result.Bytes()), string(again.Result.Bytes()), "seed %d", seed)
		require.Len(t, back.Converted, len(there.Converted), "seed %d", seed)
		if seed%2 == 0 {
			require.Equal(t, string(c.Bytes()), string(back.Result.Bytes()), "seed %d", seed)
		}
		requireUniqueIDs(t, there.Result)
		for _, old := range c.Primitives() {
			now := there.Result.Resource(old.ID)
			require.Equal(t, old.Unit(), now.Unit(), "seed %d", seed)
			require.Equal(t, old.Params(), back.Result.Resource(old.ID).Params(), "seed %d", seed)
			if now.Agent == old.Agent {
				require.Equal(t, old.Entry(), now.Entry(), "seed %d: %s was not converted", seed, old.ID)
			} else {
				require.Empty(t, now.shortTimeouts(), "seed %d", seed)
			}
		}

		held := c.Hold(there.Primitives(), nil)
		for _, id := range there.Primitives() {
			require.False(t, held.Resource(id).Managed(), "seed %d", seed)
		}
		require.Empty(t, Compare(held, held.Hold(there.Primitives(), nil)), "seed %d", seed)
		require.Equal(t, string(c.Bytes()), string(held.Release().Bytes()), "seed %d", seed)
	}
	assert.Greater(t, converted, 2000)
}

func requireUniqueIDs(t *testing.T, c *CIB) {
	t.Helper()
	walk(c.configuration(), func(e *etree.Element) {
		if id := attr(e, "id"); id != "" && !refersByID(e) {
			require.Same(t, c.byID[id], e, "id %s is used twice", id)
		}
	})
}
