// Package spelling finds what a mistyped name was meant to be.
package spelling

import (
	"strings"

	"github.com/agnivade/levenshtein"
)

// maxLength bounds the quadratic cost of a comparison, in bytes.
const maxLength = 256

// Nearest returns the known name that is the fewest edits from name, the first
// on a tie, and whether it is near enough to pass for a slip of the hand.
func Nearest(name string, known []string) (nearest string, near bool) {
	name = strings.ToLower(name[:min(len(name), maxLength)])
	fewest := -1
	for _, candidate := range known {
		edits := levenshtein.ComputeDistance(name, strings.ToLower(candidate))
		if fewest < 0 || edits < fewest {
			nearest, fewest = candidate, edits
		}
	}
	return nearest, fewest >= 0 && fewest <= max(2, len(name)/3)
}
