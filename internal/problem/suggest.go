package problem

import (
	"strings"

	"github.com/agext/levenshtein"
)

// Nearest returns the candidate that a mistyped word most likely meant, or "".
func Nearest(word string, candidates []string) string {
	nearest, least := "", max(2, len(word)/4)+1
	for _, candidate := range candidates {
		if distance := levenshtein.Distance(strings.ToLower(word), strings.ToLower(candidate), nil); distance < least {
			nearest, least = candidate, distance
		}
	}
	return nearest
}

// Suggest returns a remedy that proposes the nearest candidate, or else the given one.
func Suggest(word string, candidates []string, otherwise string) string {
	if nearest := Nearest(word, candidates); nearest != "" {
		return "did you mean " + nearest + "?"
	}
	return otherwise
}
