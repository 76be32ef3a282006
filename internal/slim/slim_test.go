package slim

import (
	"maps"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/tools/cache"
)

func TestLabelsMatchAsAMapDoes(t *testing.T) {
	for _, set := range []labels.Set{nil, {"app": "web"}, {"app": "", "tier": "app"}, {"ap": "p", "app": "tier", "tier": "7"}} {
		slim := LabelsOf(set)
		if got := maps.Collect(slim.All); !maps.Equal(got, set) || slim != LabelsOf(got) {
			t.Errorf("%v became %v, or is stored twice", set, got)
		}
		for _, text := range []string{"", "app", "!app", "app=", "app=web", "app!=web", "tier", "tier in (app,7)", "tier>5", "p", "app=tier,ap"} {
			selector, err := labels.Parse(text)
			if err != nil {
				t.Fatal(err)
			}
			if got, want := selector.Matches(slim), selector.Matches(set); got != want {
				t.Errorf("%q matches %v: got %t, want %t", text, set, got, want)
			}
		}
	}
}

func TestAnInformerFindsTheKeyOfAMeta(t *testing.T) {
	meta := MetaOf(&metav1.ObjectMeta{Namespace: "shop", Name: "web"})
	if key, err := cache.MetaNamespaceKeyFunc(&meta); key != "shop/web" || err != nil {
		t.Errorf("got %q, %v", key, err)
	}
}
