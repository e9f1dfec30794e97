(() => {
"use strict";
let DATA = JSON.parse(document.getElementById("what-if-data").textContent);
{% if what_if.served %}
{% set scripts = ["served"] %}
{% else %}
const OPERATORS = {{ operators|safe }};
{% set scripts = ["formulas", "values", "scenarios", "charts", "working", "view", "saved"] %}
{% endif %}
{% for name in ["figures", "edits", "controls"] + scripts %}
{% include "what_if/" ~ name ~ ".js" %}

{% endfor %}
})();
