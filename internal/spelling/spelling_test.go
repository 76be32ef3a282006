package spelling

import "testing"

func TestNearest(t *testing.T) {
	known := []string{"metricsQuery", "seriesQuery", "name"}
	for _, tt := range []struct {
		name, want string
		near       bool
	}{
		{"metricQuery", "metricsQuery", true},
		{"SERIESQUERY", "seriesQuery", true},
		{"nam", "name", true},
		{"window", "name", false},
	} {
		if got, near := Nearest(tt.name, known); got != tt.want || near != tt.near {
			t.Errorf("Nearest(%q) = %q, %v; want %q, %v", tt.name, got, near, tt.want, tt.near)
		}
	}
	if _, near := Nearest("a", nil); near {
		t.Error("something is near among no names")
	}
}
