// Package credential finds what in a request says who is asking.
package credential

import (
	"maps"
	"net/http"
	"regexp"
	"slices"
)

// identifying leaves out the names whose values change with each request, such
// as Idempotency-Key. The proxy stores sessions under a hash of what it matches,
// so a change here parts clients from their sessions.
var identifying = regexp.MustCompile(`(?i)auth(orization)?$|(api|access|auth|subscription|virtual)[-_]?(key|token)$|^key$|secret$|-(organization|project|account-id|workspace-id)$`)

// A Field is a header or a query parameter.
type Field struct{ Name, Value string }

// In returns the fields of req that identify its sender, in a fixed order.
func In(req *http.Request) []Field {
	var fields []Field
	for _, named := range []map[string][]string{req.Header, req.URL.Query()} {
		for _, name := range slices.Sorted(maps.Keys(named)) {
			if !identifying.MatchString(name) {
				continue
			}
			for _, value := range named[name] {
				fields = append(fields, Field{name, value})
			}
		}
	}
	return fields
}
