{# The runs of words of a tridoa_image. #}
{% macro runs(name, image) %}
{% for address, words in image.items() %}
static const uint32_t {{ name }}_{{ "%x" % address }}[] = {
    {% for line in words | batch(8) %}
    {% for word in line %}{{ "%#xu" % word }},{{ "" if loop.last else " " }}{% endfor %}

    {% endfor %}
};
{% endfor %}
static const tridoa_run {{ name }}_runs[] = {
{% for address, words in image.items() %}
    { {{ "%#xu" % address }}, {{ words | length }}u, {{ name }}_{{ "%x" % address }} },
{% endfor %}
};
{% endmacro %}
