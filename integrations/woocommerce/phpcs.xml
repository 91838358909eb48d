<?xml version="1.0"?>
<ruleset name="Counterfoil">
    <file>counterfoil</file>
    <arg name="extensions" value="php"/>
    <rule ref="PSR12"/>
    <rule ref="Generic.PHP.Syntax"/>
    <rule ref="Generic.PHP.RequireStrictTypes"/>
    <rule ref="Squiz.PHP.NonExecutableCode"/>
</ruleset>
