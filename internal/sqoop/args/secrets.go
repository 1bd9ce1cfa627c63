package args

import (
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// WithParameter returns a URL with one more.
func WithParameter(address, name, value string) string {
	joint := "?"
	if strings.Contains(address, "?") {
		joint = "&"
	}
	return address + joint + url.QueryEscape(name) + "=" + url.QueryEscape(value)
}

var (
	secretName      = regexp.MustCompile(`(?i)(password|secret|token|secret\.key|account\.key\..*)$`)
	secretParameter = regexp.MustCompile(`(?i)(?:\w*password|pwd)=([^&]*)&?`)
	secretInAddress = regexp.MustCompile(`(://[^:/@]*|^jdbc:oracle:\w+:\w+)[:/]([^/]*)@`)
	secretExtra     = regexp.MustCompile(`^(?:-p|--password=)(.+)`)
)

// Secrets returns those that the command holds.
func (c Command) Secrets() (secrets []string) {
	for _, values := range []map[string]string{c.Flags, c.Properties} {
		for name, value := range values {
			if secretName.MatchString(name) && value != "" {
				secrets = append(secrets, value)
			}
		}
	}
	matches := slices.Concat(secretParameter.FindAllStringSubmatch(c.Flags["connect"], -1), secretInAddress.FindAllStringSubmatch(c.Flags["connect"], -1))
	for _, word := range c.Extra {
		matches = append(matches, secretExtra.FindAllStringSubmatch(word, -1)...)
	}
	for _, match := range matches {
		secrets = append(secrets, match[len(match)-1])
	}
	return slices.DeleteFunc(secrets, func(secret string) bool { return secret == "" })
}

// WithoutSecrets returns the command as it may be stored. If it had a password for the database, it has -P.
func (c Command) WithoutSecrets() Command {
	bare := c.With(Command{})
	maps.DeleteFunc(bare.Flags, func(name, _ string) bool { return secretName.MatchString(name) })
	maps.DeleteFunc(bare.Properties, func(name, _ string) bool { return secretName.MatchString(name) })
	bare.Extra = slices.DeleteFunc(bare.Extra, secretExtra.MatchString)
	if c.Has("connect") {
		bare.Flags["connect"] = secretInAddress.ReplaceAllString(strings.TrimRight(secretParameter.ReplaceAllString(c.Flags["connect"], ""), "?&"), "$1@")
	}
	if c.Has("password") || len(bare.Flags["connect"]) < len(strings.TrimRight(c.Flags["connect"], "?&")) {
		bare.Flags["P"] = ""
	}
	return bare
}
