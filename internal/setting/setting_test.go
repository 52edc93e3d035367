package setting_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/winnow/winnow/internal/setting"
)

func TestASettingHoldsUntilAllItsNamesAreReplaced(t *testing.T) {
	var settings setting.Tracker
	assert.Empty(t, settings.Holding())
	settings.Set("effort format", 1)
	settings.Set("effort", 2)
	settings.Set("effort", 3)
	assert.Equal(t, []int{1, 3}, settings.Holding())
	settings.Set("format", 4)
	assert.Equal(t, []int{3, 4}, settings.Holding())
}

func TestOnlyTheToolsUsedLastStayLoaded(t *testing.T) {
	var settings setting.Tracker
	for place := range 100 {
		settings.Set(fmt.Sprint(setting.Loaded, "tool", place), place)
		settings.Call("tool0")
		settings.Call("never_loaded")
	}
	assert.Equal(t, []int{0, 93, 94, 95, 96, 97, 98, 99}, settings.Holding())
}
