package wire_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/wire"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The tests with the providers' own types are in bench/fit.

type plainMessage struct {
	Role    string `json:"role"`
	Content string `json:"content"`
	Turn    int    `json:"-"`
}

// repetitive returns a chat in which only Turn tells the messages of a side apart.
func repetitive(turns int) (history []plainMessage) {
	for i := range 2*turns + 1 {
		history = append(history, plainMessage{[]string{"user", "assistant"}[i%2], strings.Repeat("again ", 100), i + 1})
	}
	return history
}

func TestFitReturnsTheCallersOwnValues(t *testing.T) {
	history := repetitive(10)
	fitted, report, err := wire.Fit(t.Context(), winnow.Truncate{}, history, winnow.Options{Model: "gpt-4o", Budget: 600})
	require.NoError(t, err)
	assert.Equal(t, history[len(history)-5:], fitted)
	assert.Len(t, report.Outcomes, len(history))
}

func TestFitReturnsTheInputWithAnError(t *testing.T) {
	history := repetitive(10)
	fitted, _, err := wire.Fit(t.Context(), winnow.Truncate{}, history, winnow.Options{Budget: 1})
	require.ErrorAs(t, err, new(*winnow.FitError))
	assert.Equal(t, history, fitted)

	_, _, err = wire.Fit(t.Context(), winnow.Truncate{}, []int{1}, winnow.Options{})
	require.ErrorContains(t, err, "at [0]: want a message, found a number")
}

func TestFitOfNothing(t *testing.T) {
	fitted, _, err := wire.Fit[plainMessage](t.Context(), winnow.Auto{}, nil, winnow.Options{})
	require.NoError(t, err)
	assert.Empty(t, fitted)
}

// forgetful marshals a member that it does not unmarshal.
type forgetful struct{ plainMessage }

func (f forgetful) MarshalJSON() ([]byte, error) {
	return json.Marshal(map[string]string{"role": f.Role, "content": f.Content, "name": fmt.Sprint("turn", f.Turn)})
}

func TestFitRefusesATypeThatLosesPartOfAnEditedMessage(t *testing.T) {
	history := []forgetful{{plainMessage{"user", strings.Repeat("word ", 2000), 1}}}
	fitted, _, err := wire.Fit(t.Context(), winnow.Truncate{}, history, winnow.Options{Budget: 500})
	require.ErrorContains(t, err, `the type cannot hold all of ["name"]`)
	assert.Equal(t, history, fitted)
}
