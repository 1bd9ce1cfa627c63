package scan

import (
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/sqoop/args"
)

var (
	operator    = regexp.MustCompile(`\b(Sqoop|Bash|SSH)Operator\s*\(`)
	pythonToken = regexp.MustCompile(`(?s)^(?:\s+|#[^\n]*|\\\n|(?i:[rfbu]{0,2})(?:""".*?"""|\'\'\'.*?\'\'\'|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*')|[\w.]+|.)`)
	dagSchedule = regexp.MustCompile(`\bschedule(?:_interval)?["']?\s*[=:]\s*(?:["']([^"']+)["']|([\w.]*timedelta\([^)]*\)))`)
	dagOwner    = regexp.MustCompile(`\bowner["']?\s*[=:]\s*["']([^"']+)["']`)
	template    = regexp.MustCompile(`\{\{.*?}}`)
	formatted   = regexp.MustCompile(`\{[^{}]+}`)
)

// pythonValue is a literal: text, or a dictionary of those. Anything else is text that says that it is unknown.
type pythonValue struct {
	text  string
	items map[string]string
}

func (s *scanner) scanAirflow(from origin, path, text string) {
	if match := dagSchedule.FindStringSubmatch(text); match != nil {
		from.Schedule = match[1] + match[2]
	}
	if match := dagOwner.FindStringSubmatch(text); match != nil {
		from.Owner = match[1]
	}
	for _, at := range operator.FindAllStringSubmatchIndex(text, -1) {
		if comment.MatchString(text[strings.LastIndexByte(text[:at[0]], '\n')+1:]) {
			continue
		}
		place, calls := Place{path, lineAt(text, at[0])}, len(s.calls)
		arguments, size := readArguments(text[at[1]:])
		if text[at[2]:at[3]] == "Sqoop" {
			s.call(from, place, filepath.Dir(path), operatorWords(arguments))
		} else {
			sh := s.newShell(from, path)
			sh.fixedLine = place.Line
			sh.runText(arguments["bash_command"].text+arguments["command"].text, place)
		}
		if len(s.calls) > calls {
			s.cover(path, place.Line, lineAt(text, at[1]+size))
		}
	}
}

// readArguments reads those with keywords, up to the closing parenthesis.
func readArguments(text string) (arguments map[string]pythonValue, size int) {
	var tokens []string
	for depth := 0; size < len(text) && depth >= 0; {
		token := pythonToken.FindString(text[size:])
		size += max(1, len(token))
		if depth += nesting(token); strings.TrimSpace(token) != "" && token[0] != '#' && token[0] != '\\' && depth >= 0 {
			tokens = append(tokens, token)
		}
	}
	arguments = map[string]pythonValue{}
	for _, argument := range splitTokens(tokens, ",") {
		if len(argument) > 2 && argument[1] == "=" {
			arguments[argument[0]] = readValue(argument[2:])
		} else if len(argument) > 0 && argument[0] == "*" {
			arguments["**"] = pythonValue{text: unknown("**" + argument[len(argument)-1])}
		}
	}
	return arguments, size
}

func nesting(token string) int {
	return map[string]int{"(": 1, "[": 1, "{": 1, ")": -1, "]": -1, "}": -1}[token]
}

// splitTokens cuts at a token that is outside all brackets.
func splitTokens(tokens []string, at string) (parts [][]string) {
	depth, start := 0, 0
	for i, token := range tokens {
		if depth += nesting(token); depth == 0 && token == at {
			parts, start = append(parts, tokens[start:i]), i+1
		}
	}
	return append(parts, tokens[start:])
}

func readValue(tokens []string) (value pythonValue) {
	if last := len(tokens) - 1; last > 0 && tokens[0] == "{" && tokens[last] == "}" {
		value.items = map[string]string{}
		for _, item := range splitTokens(tokens[1:last], ",") {
			if pair := splitTokens(item, ":"); len(pair) == 2 && len(pair[0]) > 0 && len(pair[1]) > 0 {
				value.items[readValue(pair[0]).text] = readValue(pair[1]).text
			}
		}
		return value
	} else if last > 0 && tokens[0] == "(" && tokens[last] == ")" {
		tokens = tokens[1:last]
	}
	for _, token := range tokens {
		switch start := strings.IndexAny(token, `"'`); {
		case start >= 0 && len(token) > 1:
			value.text += readString(strings.ToLower(token[:start]), token[start:])
		case len(tokens) == 1 && (strings.Trim(token, "0123456789") == "" || token == "True" || token == "False" || token == "None"):
			value.text = token
		case token == "+":
		case slices.ContainsFunc(tokens, func(other string) bool { return nesting(other) != 0 || other == "%" }):
			return pythonValue{text: unknown("an expression")}
		default:
			value.text += unknown(token)
		}
	}
	return value
}

func readString(prefix, quoted string) string {
	size := 1
	if len(quoted) >= 6 && quoted[0] == quoted[1] && quoted[1] == quoted[2] {
		size = 3
	}
	text := quoted[size : len(quoted)-size]
	if !strings.Contains(prefix, "r") {
		text = strings.NewReplacer(`\\`, `\`, "\\\n", "", `\n`, "\n", `\t`, "\t", `\'`, "'", `\"`, `"`).Replace(text)
	}
	if strings.Contains(prefix, "f") {
		text = formatted.ReplaceAllStringFunc(strings.NewReplacer("{{{{", "{", "}}}}", "}").Replace(text), func(part string) string { return unknown(strings.Trim(part, "{}")) })
	}
	return template.ReplaceAllStringFunc(text, func(part string) string { return unknown(strings.Trim(part, "{} ")) })
}

var fileTypes = map[string]string{"avro": "--as-avrodatafile", "parquet": "--as-parquetfile", "sequence": "--as-sequencefile"}

// operatorWords returns the command that a SqoopOperator runs.
func operatorWords(arguments map[string]pythonValue) []string {
	connection := "sqoop_default"
	if given, ok := arguments["conn_id"]; ok {
		connection = unknownPart.ReplaceAllString(given.text, "…")
	}
	words := []string{"import", "--connect", unknown("connection " + connection)}
	if given, ok := arguments["cmd_type"]; ok {
		words[0] = given.text
	}
	add := func(flag, value string) {
		if !args.IsFlag(words[0], flag) || value == "False" || value == "None" {
			return
		}
		if words = append(words, "--"+flag); args.TakesValue(words[0], "--"+flag) {
			words = append(words, value)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(arguments)) {
		switch value := arguments[name]; name {
		case "file_type":
			words = append(words, fileTypes[value.text])
		case "**":
			words = append(words, value.text)
		case "properties", "extra_import_options", "extra_export_options", "extra_options":
			for _, key := range slices.Sorted(maps.Keys(value.items)) {
				if name == "properties" {
					words = append(words, "-D", key+"="+value.items[key])
				} else {
					add(key, value.items[key])
				}
			}
			words = append(words, value.text)
		default:
			add(strings.ReplaceAll(name, "_", "-"), value.text)
		}
	}
	if schema, ok := arguments["schema"]; ok {
		words = append(words, "--", "--schema", schema.text)
	}
	return words
}
