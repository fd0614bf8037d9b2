package profile

import (
	"maps"
	"os"
	"path/filepath"
	"strings"

	"go.yaml.in/yaml/v3"

	"ocf-k8s/agent/proc"
	"ocf-k8s/agent/textfile"
)

// settings is what a program was told, by flag name or configuration key.
type settings struct {
	values map[string]string
	pid    int
}

// first returns the value of the first key that has one.
func (s settings) first(keys ...string) string {
	for _, key := range keys {
		if value := s.values[key]; value != "" {
			return value
		}
	}
	return ""
}

// file is first for a setting that names a file.
func (s settings) file(keys ...string) string {
	path := s.first(keys...)
	if path == "" || filepath.IsAbs(path) {
		return path
	}
	return proc.Path(s.pid, "cwd/"+path) // not Join, which would resolve ".." before the link
}

// parseFlags reads --name=value and --name value, with one dash or two. The last of a name wins.
func parseFlags(arguments []string) map[string]string {
	flags := map[string]string{}
	for i, argument := range arguments {
		if argument == "--" {
			break
		}
		if !strings.HasPrefix(argument, "-") {
			continue
		}
		name, value, joined := strings.Cut(strings.TrimLeft(argument, "-"), "=")
		if !joined && i+1 < len(arguments) && !strings.HasPrefix(arguments[i+1], "-") {
			value = arguments[i+1]
		}
		flags[strings.ReplaceAll(name, "_", "-")] = value
	}
	return flags
}

// parseArgsFile reads MicroK8s's file of flags, which are quoted and expanded as in a shell.
func parseArgsFile(text, snapData string) map[string]string {
	var arguments []string
	plain := strings.NewReplacer(`"`, "", "'", "", "${SNAP_DATA}", snapData, "$SNAP_DATA", snapData)
	for line := range strings.Lines(text) {
		if !strings.HasPrefix(strings.TrimSpace(line), "#") {
			arguments = append(arguments, strings.Fields(plain.Replace(line))...)
		}
	}
	return parseFlags(arguments)
}

// readConfig returns a YAML file's scalars to a depth of two, keyed as in "outer.inner". A file that
// cannot be read leaves the defaults, and a wrong default never restarts anything.
func readConfig(path string) map[string]string {
	values := map[string]string{}
	var document map[string]yaml.Node
	if text, err := textfile.Read(path); err != nil || yaml.Unmarshal(text, &document) != nil {
		return values
	}
	for key, node := range document {
		values[key] = node.Value
		for i := 0; node.Kind == yaml.MappingNode && i+1 < len(node.Content); i += 2 {
			values[key+"."+node.Content[i].Value] = node.Content[i+1].Value
		}
	}
	return values
}

// readConfigAndDropIns reads k3s's file, and then those in the directory named after it.
func readConfigAndDropIns(path string) map[string]string {
	values := readConfig(path)
	entries, _ := os.ReadDir(path + ".d")
	for _, entry := range entries {
		if extension := strings.ToLower(filepath.Ext(entry.Name())); extension == ".yaml" || extension == ".yml" {
			maps.Copy(values, readConfig(filepath.Join(path+".d", entry.Name())))
		}
	}
	return values
}

// settingsOf gathers a process's environment, flags and configuration file, ranked as it ranks them.
func (c component) settingsOf(pid int) settings {
	s := settings{values: map[string]string{}, pid: pid}
	if c.envPrefix != "" {
		for _, variable := range proc.Environment(pid) {
			if rest, found := strings.CutPrefix(variable, c.envPrefix); found {
				name, value, _ := strings.Cut(rest, "=")
				s.values[strings.ToLower(strings.ReplaceAll(name, "_", "-"))] = value
			}
		}
	}
	maps.Copy(s.values, parseFlags(proc.Arguments(pid)))
	if path := s.file(c.configFlag); c.configFlag != "" && path != "" {
		config := readConfig(path)
		if !c.configWins {
			maps.Copy(config, s.values)
		}
		s.values = config
	}
	return s
}
