package text

import "strings"

// Nearest returns the option that word most likely misspells, or "" if none is close.
func Nearest[S ~string](word S, options []S) S {
	typed := []rune(strings.ToLower(string(word)))
	var best S
	fewest := min(len(typed)/3, 3) + 1
	for _, option := range options {
		if d := distance(typed, []rune(strings.ToLower(string(option)))); d < fewest {
			best, fewest = option, d
		}
	}
	return best
}

// distance counts the insertions, deletions, replacements and swaps of
// neighbours that turn a into b.
func distance(a, b []rune) int {
	older, above, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range a {
		older, above, row = above, row, older
		row[0] = i + 1
		for j := range b {
			replace := above[j]
			if a[i] != b[j] {
				replace++
			}
			row[j+1] = min(replace, above[j+1]+1, row[j]+1)
			if i > 0 && j > 0 && a[i] == b[j-1] && a[i-1] == b[j] {
				row[j+1] = min(row[j+1], older[j-1]+1)
			}
		}
	}
	return row[len(b)]
}
