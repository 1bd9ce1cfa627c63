package args

import (
	"maps"
	"net/url"
	"regexp"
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
	secretParameter = regexp.MustCompile(`(?i)\w*password=[^&]*&?`)
	secretInAddress = regexp.MustCompile(`(://[^:/@]*):[^/]*@`)
)

// WithoutSecrets returns the command as it may be stored. If it had a password for the database, it has -P.
func (c Command) WithoutSecrets() Command {
	bare := c.With(Command{})
	maps.DeleteFunc(bare.Flags, func(name, _ string) bool { return secretName.MatchString(name) })
	maps.DeleteFunc(bare.Properties, func(name, _ string) bool { return secretName.MatchString(name) })
	if c.Has("connect") {
		bare.Flags["connect"] = secretInAddress.ReplaceAllString(strings.TrimRight(secretParameter.ReplaceAllString(c.Flags["connect"], ""), "?&"), "$1@")
	}
	if c.Has("password") || len(bare.Flags["connect"]) < len(strings.TrimRight(c.Flags["connect"], "?&")) {
		bare.Flags["P"] = ""
	}
	return bare
}
