package memory

import (
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const secondsPerDay = 24 * 60 * 60

// dayOf numbers the date that t has in its own time zone.
func dayOf(t time.Time) int {
	year, month, day := t.Date()
	return int(time.Date(year, month, day, 0, 0, 0, 0, time.UTC).Unix() / secondsPerDay)
}

// A period is a date in a query. The parts that it leaves out are zero.
type period struct{ year, month, day int }

const (
	dayPattern  = `(\d{1,2})(?:st|nd|rd|th)?\b`
	yearPattern = `((?:19|20)\d\d)`
	maxPeriods  = 4
)

var (
	months = strings.Fields("january february march april may june july august september october november december")

	// 2023-05-08, 2023年5月8日 and 2023; then 8 May 2023, May 8th and May.
	numericDate = regexp.MustCompile(`\b` + yearPattern + `(?:[-/年](\d{1,2})(?:[-/月](\d{1,2}))?)?\b`)
	writtenDate = regexp.MustCompile(`(?i)\b(?:` + dayPattern + ` (?:of )?)?(` + strings.Join(months, "|") +
		`|jan|feb|mar|apr|jun|jul|aug|sept?|oct|nov|dec)\b\.?(?: ` + dayPattern + `)?(?:,? ?` + yearPattern + `\b)?`)
)

// periods returns the dates that a query gives.
func periods(query string) []period {
	var found []period
	number := func(digits string) int {
		n, _ := strconv.Atoi(digits) // zero for a part that is left out
		return n
	}
	for _, m := range writtenDate.FindAllStringSubmatch(query, maxPeriods) {
		p := period{year: number(m[4]), day: max(number(m[1]), number(m[3]))}
		word := strings.ToLower(m[2])
		// "may", "march" and "Jan" are months only beside a number, or as in "in May".
		ambiguous := len(word) <= 3 || word == "march"
		if p == (period{}) && ambiguous && !strings.Contains(strings.ToLower(query), "in "+word) && !strings.Contains(query, " May") && m[2] != "March" {
			continue
		}
		for i, month := range months {
			if strings.HasPrefix(month, word) {
				p.month = i + 1
			}
		}
		found, query = append(found, p), strings.Replace(query, m[0], " ", 1)
	}
	for _, m := range numericDate.FindAllStringSubmatch(query, maxPeriods) {
		if p := (period{number(m[1]), number(m[2]), number(m[3])}); p.month <= len(months) {
			found = append(found, p)
		}
	}
	return found
}

// nearness is 1 for a day in the period, and falls towards 0 outside it. It
// falls slowly afterwards, since people tell of things once they have happened.
func (p period) nearness(day int) float64 {
	if p.year == 0 {
		p.year = time.Unix(int64(day)*secondsPerDay, 0).UTC().Year()
	}
	start := time.Date(p.year, time.Month(max(p.month, 1)), max(p.day, 1), 0, 0, 0, 0, time.UTC)
	end := start
	switch {
	case p.month == 0:
		end = start.AddDate(1, 0, -1)
	case p.day == 0:
		end = start.AddDate(0, 1, -1)
	}
	const lateDays, lateWeight, lateHalfLife = 31, 0.8, 7
	const earlyDays, earlyWeight, earlyHalfLife = 14, 0.5, 3
	switch early, late := dayOf(start)-day, day-dayOf(end); {
	case late > lateDays || early > earlyDays:
		return 0
	case late > 0:
		return lateWeight * math.Exp2(-float64(late)/lateHalfLife)
	case early > 0:
		return earlyWeight * math.Exp2(-float64(early)/earlyHalfLife)
	}
	return 1
}
